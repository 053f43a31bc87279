"""A frame, or a stretch of sound, from the middle of a file, as a small file of its own."""

import io
import itertools
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from reelseek.media.audio import unbroken
from reelseek.media.container import Packet, decode, open_media, packets, picture_stream, seek, start_s
from reelseek.media.pictures import displayed_size, frame_picture, jpeg, within
from reelseek.types import AUDIO_RATE, Span

_ROUNDING_S = 0.002  # Matroska counts in milliseconds
_REORDERED_S = 0.3


def jpegs(path: Path, times_s: Iterable[float], side: int = 512) -> dict[float, bytes]:
    """The frame shown at each time, upright and at most `side` across. One that is damaged is left out."""
    found = {}
    for time_s in times_s:
        with open_media(path) as container:
            if (stream := picture_stream(container)) and (frame := next(shown(container, stream, [time_s]), None)):
                size = within(*displayed_size(frame, stream.sample_aspect_ratio), side)
                found[time_s] = jpeg(frame_picture(frame, size, VideoReformatter()))
    return found


def wav(path: Path, span: Span) -> bytes | None:
    """16 kHz mono; None for silence."""
    samples = np.concatenate([np.empty(0, np.float32), *unbroken(path, span)])
    if not samples.any():
        return None
    with io.BytesIO() as file:
        with wave.open(file, "wb") as writer:
            writer.setparams((1, 2, AUDIO_RATE, 0, "NONE", ""))
            writer.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        return file.getvalue()


def shown(container: InputContainer, stream: av.VideoStream, times_s: Iterable[float]) -> Iterator[av.VideoFrame]:
    """The frame on screen at each of one or more rising times; none if no frame can be decoded."""
    tick_s, origin_s = float(stream.time_base or 1), start_s(container)
    first_s = next(times_s := iter(times_s))
    seek(container, first_s - _REORDERED_S)  # some formats seek by decoding time
    frames = _decoded(stream, packets(container, [stream]), (first_s + origin_s + _ROUNDING_S) / tick_s)
    last = coming = next(frames, None)
    for time_s in itertools.chain([first_s], times_s) if last else ():
        while coming and (coming.pts or 0) * tick_s <= time_s + origin_s + _ROUNDING_S:
            last, coming = coming, next(frames, None)
        assert last
        yield last


def _decoded(stream: av.VideoStream, coded: Iterator[Packet], due: float) -> Iterator[av.VideoFrame]:
    """From the timestamp `due` on. Of what comes before it, only what that frame needs is decoded."""
    lead: list[Packet] = []
    for packet in coded:
        if packet.is_keyframe and (packet.pts if packet.pts is not None else packet.dts or 0) <= due:
            lead.clear()
        lead.append(packet)
        if packet.dts is not None and packet.dts > due:
            break
    wanted = max((packet.pts for packet in lead if packet.pts is not None and packet.pts <= due), default=None)
    decoder, early = stream.codec_context, _REORDERED_S / (stream.time_base or 1)
    decoder.thread_type = "AUTO"
    for packet in itertools.chain(lead, coded):
        is_early = wanted is not None and packet.pts is not None and packet.pts < wanted - early
        decoder.skip_frame = "NONREF" if is_early and decoder.name in ("h264", "hevc") else "DEFAULT"
        yield from decode(stream, packet)
    yield from decode(stream, None)
