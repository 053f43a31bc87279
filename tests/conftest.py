"""Real models, on media drawn and spoken here. Each model is exported once, into the usual cache."""

import contextlib
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import hypothesis
import pytest
import tenacity

from benchmarks.scripted import Scripted
from examples.studio import ball, boat, chart, film, night, snowman, soundtrack, write
from reelseek import Library, ModelError
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings
from stack.server import free_port

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

COMMAND = str(Path(sys.executable).with_name("reelseek"))


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """The developer's own library and settings are out of reach. The other channels have tests of their own."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "config.toml").write_text('speech_model = "openai/whisper-tiny"\nchannels = "description,visual,speech"')
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("REELSEEK_") and name != "REELSEEK_MODEL_CACHE"]:
            patch.delenv(name)
        patch.setenv("REELSEEK_CONFIG", str(folder / "config.toml"))
        patch.setenv("REELSEEK_LIBRARY", str(folder / "library"))
        yield


@pytest.fixture(scope="session")
def engine(own_settings):
    return LocalEngine(load_settings().model_cache)


def started(name):
    """A real server for the whole session. A test that kills it starts it again."""
    with getattr(importlib.import_module(f"stack.{name}"), name.title()).temporary() as server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def triton(own_settings):
    yield from started("triton")


@pytest.fixture(scope="session")
def milvus():
    yield from started("milvus")


@pytest.fixture(scope="session")
def postgres():
    yield from started("postgres")


@pytest.fixture
def model():
    with Scripted().serving() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def seaweed():
    yield from started("seaweed")


@pytest.fixture(scope="session")
def rival(tmp_path_factory):
    """A second encoder of pictures, of another width, with a model cache that has the usual models too."""
    from benchmarks import random_qwen

    folder, usual = tmp_path_factory.mktemp("rival"), load_settings().model_cache
    for model in load_settings().models:
        export = LocalEngine(usual).folder(model)
        (folder / export.name).symlink_to(export)
    return {"visual_model": str(random_qwen.save_tiny(folder / "varco")), "model_cache": folder}


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    (built,) = folder.glob("*.whl")
    return built


class Counting:
    """The real engine, with a count of what it is asked, and faults on request."""

    def __init__(self, engine):
        self.engine, self.calls, self.faults = engine, [], {}

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append(name)
            if name in self.faults:
                self.faults[name]()
            return getattr(self.engine, name)(*arguments)

        return call


def unavailable():
    raise ModelError("no network")


@pytest.fixture
def library(tmp_path, engine):
    with Library(tmp_path / "library", engine=Counting(engine)) as library:
        yield library


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Shared, so never changed by a test. The names say nothing of the contents."""
    folder = tmp_path_factory.mktemp("footage")
    write(folder / "v1.mp4", film((boat, 7), (ball, 5), (night, 8)))
    lines = {1: "Sales grew in every region last year.", 8: "Next spring we will open a bakery near the station."}
    write(folder / "talks/v2.mp4", film((chart, 13)), soundtrack(lines, 13), tags={"title": "Annual review"})
    write(folder / "v3.mp4", film((snowman, 10)))
    (folder / "v3.zh.srt").write_text(
        "1\n00:00:02,000 --> 00:00:05,000\n因为下大雪，学校停课三天。\n", encoding="utf-8"
    )
    (folder / "v3.info.json").write_text('{"title": "Oslo diary", "tags": ["Travel", "Norway"], "uploader": "fjord"}')
    write(folder / "talks/v4.flac", audio=soundtrack({2: "The doctor told him to drink more water and rest."}, 7))
    return folder


@pytest.fixture(scope="session")
def indexed(tmp_path_factory, footage, engine):
    """`footage` in a library that is only read."""
    with Library(tmp_path_factory.mktemp("indexed"), engine=engine) as library:
        assert library.index(footage).failed == []
        yield library


@pytest.fixture
def videos(tmp_path, footage):
    """A copy of `footage` to change."""
    return shutil.copytree(footage, tmp_path / "videos")


def run(*words, **options):
    return subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, timeout=900, **options)


def soon(call, *arguments):
    """The result of `call`, once it stops raising."""
    retrying = tenacity.Retrying(stop=tenacity.stop_after_delay(90), wait=tenacity.wait_fixed(0.2), reraise=True)
    return retrying(call, *arguments)


@contextlib.contextmanager
def real_language_model(name, log):
    """The settings for a small model under `transformers serve`."""
    port = free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        name,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=environment) as server:
        try:
            soon(lambda: httpx.get(f"http://127.0.0.1:{port}/health").raise_for_status())
            yield {"llm_url": f"http://127.0.0.1:{port}", "llm_model": name, "llm_deadline_s": 300}
        finally:
            server.kill()


def names(found):
    return [Path(hit.path).name for hit in found.results]
