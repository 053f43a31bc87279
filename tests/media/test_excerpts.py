import io
import wave

import numpy as np
import pytest
from PIL import Image

from examples.studio import RATE, write
from reelseek.media.excerpts import jpegs, wav
from reelseek.types import Span
from tests.inference.test_decoding import FPS, number_in, numbered


@pytest.mark.parametrize(("name", "start_s"), [("a.mp4", 0), ("b.mkv", 5), ("c.ts", 9)])
def test_an_excerpt_comes_from_the_time_that_a_player_shows(tmp_path, name, start_s):
    clock = np.arange(10 * RATE) / RATE
    beep = np.sin(3000 * clock) * ((clock > 7) & (clock < 7.5)) / 2
    path = write(tmp_path / name, numbered(), beep, options={"g": "25"}, start_s=start_s)
    shown = [number_in(np.asarray(Image.open(io.BytesIO(jpeg)))) for jpeg in jpegs(path, [0, 6.3, 2.1, 99]).values()]
    assert shown == pytest.approx([0, int(6.3 * FPS), int(2.1 * FPS), 119], abs=1)
    with wave.open(io.BytesIO(wav(path, Span(6, 9)))) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
    loud = np.flatnonzero(np.abs(samples) > 5000) / 16_000
    assert len(samples) == 48_000 and (loud[0], loud[-1]) == pytest.approx((1, 1.5), abs=0.11)


def test_a_silent_video_has_no_sound_to_give(tmp_path):
    assert wav(write(tmp_path / "a.mp4", numbered(5)), Span(0, 1)) is None
