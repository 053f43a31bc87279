import pytest

from reelseek import UsageError
from reelseek.settings import load_settings


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("REELSEEK_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.delenv("REELSEEK_LIBRARY")
    return tmp_path / "config.toml"


def test_argument_beats_environment_beats_file(file, monkeypatch):
    file.write_text('frame_interval_s = 1\nchannels = ["speech"]', encoding="utf-8-sig")
    assert load_settings().frame_interval_s == 1
    monkeypatch.setenv("REELSEEK_FRAME_INTERVAL_S", "2")
    assert load_settings(frame_interval_s=None).frame_interval_s == 2
    assert load_settings(frame_interval_s=3).frame_interval_s == 3
    assert load_settings().channels == ("speech",)


def test_channels_may_be_typed_loosely(monkeypatch):
    monkeypatch.setenv("REELSEEK_CHANNELS", "Visual, speech")
    assert load_settings().channels == ("visual", "speech")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("chanels = []", "chanels"),
        ("frame_interval_s = 0", "frame_interval_s"),
        ("library = ''", "library"),
        ("a = ", "TOML"),
    ],
)
def test_a_wrong_setting_is_named(file, text, named):
    file.write_text(text)
    with pytest.raises(UsageError, match=named):
        load_settings()


@pytest.mark.parametrize("name", ["llm_model", "llm_caption_model"])
def test_a_language_model_needs_an_address(name):
    with pytest.raises(UsageError, match=f"{name} is set, but llm_url is not"):
        load_settings(**{name: "gpt-4o"})
