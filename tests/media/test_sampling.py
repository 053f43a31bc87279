import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.studio import ball, boat, chart, film, night, picture, write
from reelseek.media import looks as decoding
from reelseek.media.looks import Look, looks, sights
from reelseek.media.probe import probe
from reelseek.media.sampling import samples

HD = {"fps": 30, "size": (1280, 720)}
FIXED_GROUPS = {"g": "60", "sc_threshold": "0"}


def chosen(path):
    seen = looks(sights(path, max_gap_s=2.5), size=(56, 56))
    return list(samples(seen, duration_s=probe(path).duration_s, interval_s=2.5))


def shows(sample, scene):
    wanted = np.asarray(picture(scene).resize((56, 56)), int)
    return sample.pixels is not None and np.abs(sample.pixels - wanted).mean() < 12


def test_a_static_slide_costs_one_frame(tmp_path):
    found = chosen(write(tmp_path / "a.mp4", film((chart, 150), fps=2), fps=2))
    assert sum(sample.pixels is not None for sample in found) == 1
    assert found[-1].end_s == pytest.approx(150)


@pytest.mark.parametrize(
    "encoding",
    [
        {"fps": 30},
        HD | {"options": FIXED_GROUPS},
        HD | {"options": FIXED_GROUPS | {"x264-params": "open-gop=1"}},
        HD | {"codec": "libx265", "options": {"x265-params": "keyint=60:scenecut=0:log-level=none"}},
        HD | {"codec": "mjpeg"},
        HD | {"options": FIXED_GROUPS | {"tune": "zerolatency", "maxrate": "300k", "bufsize": "100k"}},
    ],
    ids=["small", "hd", "open groups", "hevc", "all key frames", "live stream"],
)
def test_a_short_shot_between_key_frames_is_found_with_its_ends(tmp_path, encoding):
    path = write(tmp_path / "a.mov", film((boat, 4.6), (night, 0.6), (boat, 5), fps=30), **encoding)
    (shot,) = [sample for sample in chosen(path) if shows(sample, night)]
    assert (shot.start_s, shot.end_s) == pytest.approx((4.6, 5.2), abs=0.35)


def test_large_video_with_no_cuts_is_mostly_not_decoded(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", film((night, 20), fps=30), **HD, options=FIXED_GROUPS)
    decoded, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda stream, packet: decoded.append(packet) or decode(stream, packet))
    assert np.diff([sight.time_s for sight in sights(path, max_gap_s=2.5)]).max() <= 2.5
    assert len(decoded) < 600 / 3


def test_a_few_bad_packets_do_not_fail_a_file(tmp_path):
    path = write(tmp_path / "a.mp4", film((ball, 5), (night, 5)), options={"g": "12"})
    data = bytearray(path.read_bytes())
    data[len(data) // 4 : len(data) // 4 + 1500] = bytes(range(250)) * 6
    path.write_bytes(data)
    assert shows(next(sample for sample in reversed(chosen(path)) if sample.pixels is not None), night)


@given(st.lists(st.tuples(st.floats(0.05, 60), st.integers(0, 255)), min_size=1, max_size=80))
def test_samples_tile_the_video_within_the_budget(steps):
    times_s = [0, *itertools.accumulate(step_s for step_s, _ in steps)]
    seen = [Look(at, np.full((28, 28, 3), level, np.uint8)) for at, (_, level) in zip(times_s, steps, strict=False)]
    found = list(samples(seen, duration_s=times_s[-1], interval_s=2.5))
    assert [0, *(sample.end_s for sample in found)] == [*(sample.start_s for sample in found), times_s[-1]]
    assert all(sample.length_s > 0 for sample in found)
    assert found[0].pixels is not None
    assert len(found) <= 2 + 1.5 * times_s[-1] / 2.5
