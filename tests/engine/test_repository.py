import json
import os
import zipfile
from pathlib import Path

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as some
from tritonclient.grpc.model_config_pb2 import ModelConfig

from reelseek import UsageError
from reelseek.engine.address import Address
from reelseek.engine.repository import ROLES, SCREEN, VOICE, served_name
from reelseek.settings import DEFAULT_TEXT_MODEL, DEFAULT_VISUAL_MODEL
from tests.conftest import run


def test_a_repository_holds_the_settings_models_and_stands_alone(engine, tmp_path):
    names = json.loads(run("export", "repository", tmp_path / "my models", "--json").stdout)["models"]
    assert sorted(names) == sorted(path.name for path in (tmp_path / "my models").iterdir())
    assert {served_name(DEFAULT_VISUAL_MODEL, "clip"), served_name("openai/whisper-tiny", "speech"), VOICE} < {*names}
    assert served_name(DEFAULT_TEXT_MODEL, "clip") not in names
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))
    query = tmp_path / "my models" / served_name(DEFAULT_TEXT_MODEL, "query")
    card = text_format.Parse((query / "config.pbtxt").read_text(), ModelConfig()).parameters["card"].string_value
    assert json.loads(card)["fingerprint"] == engine.describe(DEFAULT_TEXT_MODEL).fingerprint


def test_exporting_again_adds_and_replaces_and_removes_nothing(tmp_path):
    (tmp_path / "notes.txt").touch()
    for model in (DEFAULT_TEXT_MODEL, "openai/whisper-tiny", DEFAULT_TEXT_MODEL):
        assert run("export", "repository", tmp_path, "--model", model).returncode == 0
    assert {"", ".query", ".passage", ".speech", ".txt"} <= {path.suffix for path in tmp_path.iterdir()}
    assert all(path.read_text().count('"card"') == 1 for path in tmp_path.glob("*.query/config.pbtxt"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["voice/mine"], "is a file"),
        (["."], "is in the way"),
        (["voice/mine/new"], "cannot be written"),
        (["new", "--model", " "], "--model is empty"),
        (["new", "--runtime", "cuda"], "no runtime called 'cuda'"),
    ],
)
def test_a_wrong_export_is_named_and_overwrites_nothing(tmp_path, words, message):
    (tmp_path / "voice").mkdir()
    (tmp_path / "voice/mine").write_text("kept")
    done = run("export", "repository", *words, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "voice/mine").read_text()) == (2, "kept")
    assert message in done.stderr


def test_the_wheel_holds_the_repository(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert run("export", "repository", tmp_path / "ours").returncode == 0
    templates = tmp_path / "site/reelseek/engine/model_repository"
    assert {path.name for path in templates.iterdir()} == {*ROLES, SCREEN, VOICE}
    with (templates / "voice/config.pbtxt").open("a") as config:
        config.write("# from the wheel")
    run("export", "repository", tmp_path / "theirs", env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert (tmp_path / "theirs/voice/config.pbtxt").read_text().endswith("# from the wheel")


@given(some.lists(some.text(some.characters(codec="utf-8")), unique=True))
def test_any_model_has_a_plain_name_of_its_own(models):
    names = {served_name(model, "query") for model in [*models, *(f"owner/{model}" for model in models)]}
    assert len(names) == 2 * len(models)
    assert all(name.isascii() and Path(name).name == name and name[0] != "." for name in names)


@pytest.mark.parametrize(
    ("typed", "target", "tls"),
    [
        ("localhost:8001", "localhost:8001", False),
        (" Triton \n", "triton:8001", False),
        ('"http://127.0.0.1:9001/"', "127.0.0.1:9001", False),
        ("grpc://[::1]", "[::1]:8001", False),
        ("GRPCS://models.example:443", "models.example:443", True),
    ],
)
def test_an_address_may_be_typed_loosely(typed, target, tls):
    assert Address.parse(typed) == Address(target, tls)


@pytest.mark.parametrize("typed", [" ", ":8001", "a:port", "a:99999", "ftp://a", "a b", "a/v2", "me:sesame@a", "[::1"])
def test_a_wrong_address_is_refused_and_not_repeated(typed):
    with pytest.raises(UsageError, match="REELSEEK_TRITON_URL") as refusal:
        Address.parse(typed)
    assert "sesame" not in str(refusal.value)
