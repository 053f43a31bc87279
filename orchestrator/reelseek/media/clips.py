"""A stretch of any file as H.264 and AAC in MP4, which every browser and editor plays."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
import av.filter
from av.container import OutputContainer
from av.stream import Disposition
from av.video.reformatter import Colorspace

from reelseek.errors import InputError
from reelseek.media.audio import unbroken
from reelseek.media.container import open_media, picture_stream, sound_stream, start_s
from reelseek.media.excerpts import shown
from reelseek.media.pictures import orientation, within
from reelseek.types import Media, Span

_RATE = 48_000
_UNKNOWN_FPS = 30
_FOR_KEEPING = {"preset": "veryfast", "crf": "20"}
_FOR_WATCHING = {"preset": "ultrafast", "crf": "23", "tune": "zerolatency"}
_WATCHED_SIDE, _LARGEST_SIDE = 1280, 8192
_BROWSERS_PLAY = {
    "mov": ("h264", "hevc", "av1", "vp9", "aac", "mp3", "opus", "flac"),
    "matroska": ("h264", "av1", "vp8", "vp9", "aac", "mp3", "opus", "vorbis", "flac"),
    "ogg": ("opus", "vorbis", "flac"),
    "mp3": ("mp3",),
    "flac": ("flac",),
    "wav": ("pcm_s16le", "pcm_s24le"),
}

type _Timed = Iterator[tuple[float, Any, Any]]
"""Each frame's time in the clip, its stream, and the frame."""


def browsers_play(path: Path, media: Media) -> bool:
    """Whether one is worth trying. A browser plays on in silence past sound that it cannot decode, takes the
    first of several pictures, and shows other times than ours where a file's clock starts late or its header lies."""
    with open_media(path) as container:
        streams = (stream for stream in (picture_stream(container), sound_stream(container)) if stream)
        known = _BROWSERS_PLAY.get(container.format.name.partition(",")[0], ())
        is_on_time = abs(start_s(container)) < 0.25 and abs((container.duration or 0) / 1e6 - media.duration_s) < 2
        has_choice = sum(not one.disposition & Disposition.attached_pic for one in container.streams.video) > 1
        return (
            is_on_time
            and not has_choice
            and all(stream.codec_context.codec.canonical_name in known for stream in streams)
        )


def stream_type(media: Media) -> str:
    codecs = ["avc1.42c020"] * bool(media.width) + ["mp4a.40.2"] * media.has_audio
    return f'{"video" if media.width else "audio"}/mp4; codecs="{", ".join(codecs)}"'


def write_clip(path: Path, media: Media, span: Span, target: Path, reached: Callable[[float], None]) -> None:
    """At its own size, and exact to the frame."""
    try:
        with av.open(f"file:{target}", "w", "mp4", container_options={"movflags": "faststart"}) as out:
            seconds = (math.floor(time_s) for time_s in _convert(path, media, span, out, watched=False))
            for second, _ in itertools.groupby(seconds):
                reached(second)
    except OSError as error:
        raise InputError(f"the clip cannot be written: {error.strerror}.") from error


def write_stream(path: Path, media: Media, span: Span, write: Callable[[bytes], None]) -> None:
    """In fragments that play as they come."""
    options = {"movflags": "empty_moov+default_base_moof", "frag_duration": "400000", "flush_packets": "1"}
    with av.open(SimpleNamespace(write=write), "w", "mp4", container_options=options, buffer_size=1 << 20) as out:
        for _ in _convert(path, media, span, out, watched=True):
            pass


def _convert(path: Path, media: Media, span: Span, out: OutputContainer, *, watched: bool) -> Iterator[float]:
    tracks = [_pictures(path, media, span, out, watched)] if media.width else []
    tracks += [_sounds(path, span, out)] if media.has_audio else []
    for time_s, stream, frame in heapq.merge(*tracks, key=lambda timed: timed[0]):
        out.mux(stream.encode(frame))
        yield time_s


def _sounds(path: Path, span: Span, out: OutputContainer) -> _Timed:
    stream, at = out.add_stream("aac", _RATE, {"aac_coder": "fast"}, layout="stereo", bit_rate=160_000), 0
    for block in unbroken(path, span, rate=_RATE, stereo=True):
        frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", "stereo")
        frame.rate, frame.pts, frame.time_base = _RATE, at, Fraction(1, _RATE)
        yield at / _RATE, stream, frame
        at += len(block)
    yield span.length_s, stream, None


def _pictures(path: Path, media: Media, span: Span, out: OutputContainer, watched: bool) -> _Timed:
    """At a steady rate, since a player stalls where a screen recording has no frames."""
    side = _WATCHED_SIDE if watched else _LARGEST_SIDE
    width, height = (length + length % 2 for length in within(media.width or 1, media.height or 1, side))
    with open_media(path) as container:
        source = picture_stream(container)
        assert source
        fps = _steady(source.guessed_rate, 31 if watched else 61)
        stream = out.add_stream("libx264", fps, _FOR_WATCHING if watched else _FOR_KEEPING, width=width, height=height)
        encoder = stream.codec_context
        encoder.thread_type, encoder.gop_size = "AUTO", round(2 * fps)
        times_s = (span.start_s + float(at / fps) for at in range(max(round(span.length_s * fps), 1)))
        upright, at = _Upright(width, height), -1
        for at, frame in enumerate(map(upright, shown(container, source, times_s))):
            if not at:  # HDR keeps its colours by keeping their names
                encoder.colorspace, encoder.color_range = frame.colorspace, frame.color_range
                encoder.color_primaries, encoder.color_trc = frame.color_primaries, frame.color_trc
            frame.pts, frame.time_base, frame.pict_type = at, 1 / fps, av.video.frame.PictureType.NONE
            yield float(at / fps), stream, frame
    if at < 0:
        raise InputError("none of its pictures can be decoded there.")
    yield span.length_s, stream, None


def _steady(rate: av.AVRational, most: int) -> Fraction:
    """A whole multiple or share of the file's own rate, so that motion stays even."""
    fps = Fraction(rate.num, rate.den).limit_denominator(1001) if 1 <= rate <= 480 else Fraction(_UNKNOWN_FPS)
    return fps / math.ceil(fps / most) * math.ceil(10 / fps)


class _Upright:
    """Deinterlaces, scales and turns. A broadcast may change its size midway, and then gets a new graph."""

    def __init__(self, width: int, height: int) -> None:
        self._size = width, height
        self._shape: tuple[object, ...] = ()
        self._graph = av.filter.Graph()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self._shape != (shape := (frame.width, frame.height, frame.format.name, frame.interlaced_frame)):
            self._shape, self._graph = shape, self._built(frame)
        self._graph.vpush(frame)
        return self._graph.vpull()

    def _built(self, frame: av.VideoFrame) -> av.filter.Graph:
        graph, (swapped, across, down) = av.filter.Graph(), orientation(frame)
        width, height = self._size[::-1] if swapped else self._size
        matrix = "bt2020" if frame.colorspace == Colorspace.BT2020 else "bt709"
        steps = [
            *[("field", "top")] * frame.interlaced_frame,
            ("scale", f"{width}:{height}:out_color_matrix={matrix}:out_range=tv"),
            ("format", "yuv420p"),
            *[("transpose", "cclock_flip")] * swapped,
            *[("hflip", None)] * (across < 0),
            *[("vflip", None)] * (down < 0),
            ("setsar", "1"),
            ("buffersink", None),
        ]
        buffer = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
        graph.link_nodes(buffer, *(graph.add(*step) for step in steps)).configure()
        return graph
