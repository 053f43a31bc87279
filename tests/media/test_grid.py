from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies

from reelseek.channels.footage import OnGrid
from reelseek.media.grid import edges, pieces
from reelseek.media.probe import probe
from reelseek.types import Encoder
from tests.inference.test_decoding import FPS, number_in, numbered, write


@dataclass
class Stamp:
    """All that choosing frames reads of a packet."""

    pts: int
    is_keyframe: bool
    is_discard = False
    time_base = Fraction(1, 10)


def chosen(groups, interval_s, exact):
    keys = np.cumsum([0, *groups])
    stamps = [Stamp(at, at in keys) for at in range(keys[-1])]
    found = list(pieces(stamps, origin_s=0, duration_s=len(stamps) / 10, interval_s=interval_s, exact=exact))
    return found, [time_s for piece in found for time_s in piece.wanted.values()], len(stamps) / 10


@given(
    strategies.lists(strategies.integers(1, 90) | strategies.just(1300), min_size=1, max_size=12),
    strategies.sampled_from([0.3, 1, 2.5, 30]),
    strategies.booleans(),
)
def test_each_interval_gets_one_frame_of_its_own(groups, interval_s, exact):
    found, times_s, duration_s = chosen(groups, interval_s, exact)
    cells = [int((time_s + 1e-3) // interval_s) for time_s in times_s]
    assert cells == list(range(int((duration_s - 0.099) // interval_s) + 1))
    assert all(piece.wanted for piece in found if piece.stands_alone)
    bounds_s = edges(times_s, duration_s=duration_s, interval_s=interval_s)
    assert all(a <= time_s <= b for a, time_s, b in zip(bounds_s, times_s, bounds_s[1:], strict=False))


def test_key_frames_serve_alone_but_not_for_the_opening():
    found, times_s, _ = chosen([20] * 5, 2, exact=False)
    assert times_s == pytest.approx([1, 2, 4, 6, 8])
    assert [len(piece.packets) for piece in found] == [11, 1, 1, 1, 1]


def test_exact_times_decode_only_as_far_as_the_frame():
    found, times_s, _ = chosen([20] * 5, 4, exact=True)
    assert times_s == pytest.approx([2, 6, 9])
    assert [len(piece.packets) for piece in found] == [1, 1, 11]


@pytest.mark.parametrize(
    ("name", "codec", "options", "slack"),
    [
        ("open.mp4", "libx264", {"x264-params": "open-gop=1:keyint=20:scenecut=0"}, 3),
        ("one-key.mkv", "libx264", {"x264-params": "keyint=infinite:scenecut=0"}, 0),
        ("no-times.avi", "libx264", {"g": "20"}, 4),
        ("old.mpg", "mpeg2video", {"bf": "2", "b": "2M"}, 3),
        ("all-keys.avi", "mjpeg", {}, 0),
    ],
)
def test_awkward_streams_give_the_frames_that_the_times_name(tmp_path, monkeypatch, name, codec, options, slack):
    monkeypatch.setattr("reelseek.media.container._LONGEST_GROUP", 25)
    monkeypatch.setattr("reelseek.media.chunks._FRAMES", 3)
    path = write(tmp_path / name, numbered(), codec=codec, options=options)
    batches = list(OnGrid(None, Encoder("", "", "", 3, 112), 1, True).footage(path, probe(path), ()))
    numbers = [number_in(pixels) for frames, _ in batches for pixels in frames]
    assert numbers == pytest.approx([time_s * FPS for _, times_s in batches for time_s in times_s], abs=slack + 0.02)
    assert numbers[:10] == pytest.approx(range(6, 120, 12), abs=slack)
