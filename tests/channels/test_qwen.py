"""A window encoder through the whole library, in this process."""

import io

import pytest

from benchmarks import random_qwen
from examples.studio import ball, boat, film, night, picture, write
from reelseek import Library
from reelseek.settings import load_settings
from tests.conftest import names


def test_a_long_video_is_embedded_in_windows_so_that_a_moment_is_found(tmp_path):
    model = random_qwen.save_tiny(tmp_path / "embedder", generation=3)
    write(tmp_path / "videos/long.mp4", film((night, 40), (boat, 10), (night, 30)))
    write(tmp_path / "videos/short.mp4", film((ball, 4)))
    with io.BytesIO() as file, Library(tmp_path / "library", visual_model=str(model), model_cache=tmp_path) as library:
        assert library.index(tmp_path / "videos", channels="visual").indexed == 2
        picture(boat, 3).save(file, "PNG")
        found = library.search(image=file.getvalue())
        assert len(library.search("any words").results) == 2
    assert names(found)[0] == "long.mp4"
    assert (found.results[0].start_s, found.results[0].end_s) == pytest.approx((40, 50), abs=1.5)


def test_the_gpu_preset_gives_way_to_a_model_that_is_named(monkeypatch):
    monkeypatch.delenv("REELSEEK_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", "/nowhere")
    monkeypatch.setenv("REELSEEK_PRESET", " GPU")
    assert tuple(load_settings().models[::3]) == ("Qwen/Qwen3-VL-Embedding-2B", "openai/whisper-large-v3-turbo")
    assert tuple(load_settings(visual_model="mine").models[::3]) == ("mine", "openai/whisper-large-v3-turbo")
