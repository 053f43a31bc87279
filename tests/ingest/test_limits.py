"""Time, memory and disk follow what a file holds, and not what it claims."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from reelseek import Library, UsageError
from reelseek.channels.segments import segments
from reelseek.media.audio import sound
from reelseek.media.pictures import image_picture
from reelseek.types import AUDIO_RATE, Encoder


def far_apart(path, apart_s, count=3):
    with av.open(path, "w") as container:
        stream = container.add_stream("mjpeg", 1, width=64, height=64, pix_fmt="yuvj420p")
        for number in range(count):
            frame = av.VideoFrame.from_image(Image.new("RGB", (64, 64), (90 * number, 0, 0)))
            frame.pts = number * apart_s
            container.mux(stream.encode(frame))
    return path


@pytest.mark.parametrize("exact", [False, True])
def test_a_jump_in_time_stores_little(engine, tmp_path, exact):
    with Library(tmp_path / "library", engine=engine, exact_frames=exact) as library:
        assert library.index(far_apart(tmp_path / "a.mkv", 200_000), channels="visual").failed == []
        assert library.rebuild_vectors()["visual"] < 140
        assert library.search("a red picture").results


def test_a_length_beyond_belief_is_refused_with_the_limit(library, tmp_path):
    (failure,) = library.index(far_apart(tmp_path / "a.mkv", 10**9)).failed
    assert "days; the most is 30" in failure.reason


def test_only_the_longest_stills_are_cut_short():
    vectors, edges_s = np.eye(3, dtype=np.float32), np.array([0, 100, 1e6, 1e6 + 50])
    found = list(segments(vectors, edges_s, vectors, most_repeats=13))
    covered_s = [sum(np.diff(one.edges_s)[one.frames[:, at] == 1].sum() for one in found) for at in range(3)]
    assert covered_s == pytest.approx([100, 300, 50])


def test_scraps_of_sound_far_apart_are_not_filled_out_with_silence(tmp_path):
    with av.open(tmp_path / "a.mka", "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        for number in range(200):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 800), np.int16), "s16", "mono")
            frame.rate, frame.pts, frame.time_base = 8000, 25 * 8000 * number, Fraction(1, 8000)
            container.mux(stream.encode(frame))
    blocks = list(sound(tmp_path / "a.mka", block_s=120))
    assert sum(len(block) for _, block in blocks) < 110 * AUDIO_RATE
    assert blocks[-1][0] == pytest.approx(25 * 199, abs=0.1)


def test_a_thin_picture_is_refused_with_the_limit():
    with io.BytesIO() as file:
        Image.new("1", (24_000_000, 1)).save(file, "PNG")
        with pytest.raises(UsageError, match="65,535 on a side"):
            image_picture(file.getvalue(), Encoder("m", "f", "p", 8, 224))
