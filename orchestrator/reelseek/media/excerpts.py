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

from reelseek.media.audio import sound
from reelseek.media.container import decode, open_media, packets, picture_stream, seek, start_s
from reelseek.media.pictures import displayed_size, frame_picture, jpeg, within
from reelseek.types import AUDIO_RATE, Span


def jpegs(path: Path, times_s: Iterable[float], *, side: int = 512) -> Iterator[tuple[float, bytes]]:
    """Each time with the frame shown then, upright and at most `side` across. One that is damaged is left out."""
    for time_s in times_s:
        with open_media(path) as container:
            if (stream := picture_stream(container)) and (frame := _shown(container, stream, time_s)):
                size = within(*displayed_size(frame, stream.sample_aspect_ratio), side)
                yield time_s, jpeg(frame_picture(frame, size, VideoReformatter()))


def wav(path: Path, span: Span) -> bytes | None:
    """16 kHz mono; None for silence."""
    samples = np.zeros(round(span.length_s * AUDIO_RATE), np.float32)
    for block_s, block in sound(path, block_s=5, from_s=span.start_s):
        offset = round((block_s - span.start_s) * AUDIO_RATE)
        if offset >= len(samples):
            break
        part = block[max(-offset, 0) : len(samples) - offset]
        samples[max(offset, 0) :][: len(part)] = part
    if not samples.any():
        return None
    with io.BytesIO() as file:
        with wave.open(file, "wb") as writer:
            writer.setparams((1, 2, AUDIO_RATE, 0, "NONE", ""))
            writer.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        return file.getvalue()


def _shown(container: InputContainer, stream: av.VideoStream, time_s: float) -> av.VideoFrame | None:
    seek(container, time_s)
    due = (time_s + start_s(container) + 1e-3) / float(stream.time_base or 1)
    last: av.VideoFrame | None = None
    for packet in itertools.chain(packets(container, [stream]), [None]):
        frames: list[av.VideoFrame] = decode(stream, packet)
        for frame in frames:
            if frame.pts is not None and frame.pts > due:
                return last or frame
            last = frame
    return last
