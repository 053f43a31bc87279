import io

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.studio import RATE, boat, film, write
from reelseek.media import clips
from reelseek.media.audio import unbroken
from reelseek.media.captions import as_subtitles
from reelseek.media.excerpts import jpegs
from reelseek.media.probe import probe
from reelseek.media.subtitles import sidecar_track
from reelseek.types import Line, Span
from tests.inference.test_decoding import FPS, number_in, numbered


def cut(path, span):
    clips.write_clip(path, probe(path), span, target := path.with_name("clip.mp4"), lambda done_s: None)
    return target


def frames_of(file):
    with av.open(file) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.parametrize(("name", "start_s"), [("a.mp4", 0), ("b.mkv", 5), ("c.ts", 9)])
def test_a_clip_holds_the_frames_and_the_sound_of_its_span(tmp_path, name, start_s):
    clock = np.arange(10 * RATE) / RATE
    beep = np.sin(3000 * clock) * ((clock > 7) & (clock < 7.5)) / 2
    clip = cut(write(tmp_path / name, numbered(), beep, options={"g": "25"}, start_s=start_s), Span(6, 9))
    numbers = list(map(number_in, frames_of(clip)))
    assert numbers == list(range(numbers[0], numbers[0] + 3 * FPS)) and 6 * FPS - 1 <= numbers[0] <= 6 * FPS
    loud = np.flatnonzero(np.abs(np.concatenate([*unbroken(clip, Span(0, 3))])) > 0.15) / 16_000
    assert (loud[0], loud[-1]) == pytest.approx((1, 1.5), abs=0.06)


def test_every_frame_can_be_had_exactly(tmp_path):
    path = write(tmp_path / "a.mp4", numbered(), options={"g": "25", "x264-params": "open-gop=1:bframes=3:b-adapt=0"})
    shown = jpegs(path, [(number + 0.5) / FPS for number in range(120)])
    assert [number_in(frames_of(io.BytesIO(jpeg))[0]) for jpeg in shown.values()] == list(range(120))


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, True), (0, True)])
def test_a_clip_is_upright(tmp_path, degrees, mirrored):
    path = write(
        tmp_path / "a.mp4", film((boat, 1)), prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)
    )
    (upright,), clip = frames_of(io.BytesIO(jpegs(path, [0])[0])), cut(path, Span(0, 1))
    assert np.abs(frames_of(clip)[0].astype(int) - upright).mean() < 5
    assert (probe(clip).height, probe(clip).width) == upright.shape[:2]


def test_a_stream_fills_in_what_ends_early(tmp_path):
    path, blocks = write(tmp_path / "a.mkv", film((boat, 1)), np.full(4 * RATE, 0.1)), []
    clips.write_stream(path, probe(path), Span(2, 4), blocks.append)
    assert len(frames_of(io.BytesIO(b"".join(blocks)))) == 24


def test_browsers_get_as_it_is_only_what_they_play_whole_and_on_time(tmp_path):
    made = {"a.mp4": {}, "late.mkv": {"start_s": 5}, "old.mp4": {"codec": "mpeg4"}, "a.ts": {}}
    paths = [write(tmp_path / name, film((boat, 1)), **options) for name, options in made.items()]
    assert [clips.browsers_play(path, probe(path)) for path in paths] == [True, False, False, False]


@pytest.mark.parametrize("kind", ["srt", "vtt"])
@given(
    words=st.lists(
        st.sampled_from(["<b>", "</i>", "a", "<", "&", "&lt;", "-->", "{\\an8}", "\\N", "7", "é"]), min_size=1
    )
)
def test_subtitles_keep_their_text_as_text(kind, words):
    text = f"x {''.join(words)} y"
    written = as_subtitles([Line(3601.5, 3602.25, text)], kind)
    with av.open(io.BytesIO(written.encode()), format={"vtt": "webvtt"}.get(kind, kind)) as container:
        (packet,) = (packet for packet in container.demux() if packet.size)
        (event,) = packet.decode()
    assert (packet.pts, packet.duration) == (3_601_500, 750)
    assert written.count("-->") == 1
    if "{" not in text:  # FFmpeg turns cues into ASS, and escapes braces on the way
        assert event.ass.decode().split(",", 8)[8].replace("\u2060", "") == text


def test_subtitles_are_read_back(tmp_path):
    lines = [Line(0, 1.25, "Fish & chips"), Line(59.999, 3600, "3 < 4")]
    for kind in ("srt", "vtt"):
        (path := tmp_path / f"a.{kind}").write_text(as_subtitles(lines, kind), encoding="utf-8")
        assert sidecar_track(path, ()).lines == lines
