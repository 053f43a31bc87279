"""A file's sound, with every sample at the time a player gives it."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from reelseek.media.container import decode, open_media, packets, seek, sound_stream, start_s
from reelseek.types import AUDIO_RATE, Floats, Span

_SLACK_S = 0.1  # timestamps are rounded by containers; a smaller difference is no gap
_LONGEST_FILL_S = 30
_QUIET = 0.2
_MAX_GAIN = 100.0


def sound(
    path: Path, *, block_s: float, from_s: float = 0, rate: int = AUDIO_RATE, stereo: bool = False
) -> Iterator[tuple[float, Floats]]:
    """Blocks of about `block_s`, each with its start. A short gap is filled with silence; a long one ends the block.

    What comes before `from_s` may be left out. In `stereo`, a block has two columns.
    """
    parts: list[Floats] = []
    start = end = 0
    # Silence costs as much as sound to listen to, so no more is made up than the file holds sound, and a little.
    may_fill = 2 * _LONGEST_FILL_S * rate
    for due, part in _parts(path, from_s, rate, stereo):
        gap = 0 if due is None else due - end
        is_long = gap > min(_LONGEST_FILL_S * rate, max(may_fill, _SLACK_S * rate))
        if end - start >= block_s * rate or is_long:
            if parts:
                yield start / rate, np.concatenate(parts)
            parts, start = [], end
        may_fill += len(part)
        if is_long:
            start = end = end + gap
        elif gap > _SLACK_S * rate:
            may_fill -= gap
            part = np.concatenate([np.zeros((gap, *part.shape[1:]), np.float32), part])
        elif gap < -_SLACK_S * rate:
            part = part[-gap:]
        parts.append(part)
        end += len(part)
    if parts:
        yield start / rate, np.concatenate(parts)


def unbroken(path: Path, span: Span, *, rate: int = AUDIO_RATE, stereo: bool = False) -> Iterator[Floats]:
    """Every sample of `span`, in short blocks, with silence where the file has none."""
    at, last = round(span.start_s * rate), round(span.start_s * rate) + round(span.length_s * rate)
    silence = np.zeros((rate, 2) if stereo else rate, np.float32)
    blocks = sound(path, block_s=0.25, from_s=span.start_s - 0.5, rate=rate, stereo=stereo)  # a decoder must settle
    for first, block in itertools.chain(((round(s * rate), block) for s, block in blocks), [(last, silence)]):
        while at < min(first + len(block), last):
            part = (silence[: first - at] if at < first else block[at - first :])[: last - at]
            at += len(part)
            yield part
        if at == last:
            return


def levelled(audio: Floats) -> Floats:
    """Quiet passages raised, so that their speech is heard beside loud ones. The rest is left as it is."""
    if not len(audio):
        return audio
    step = AUDIO_RATE // 4
    peaks = np.maximum.reduceat(np.abs(audio), np.arange(0, len(audio), step))
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(peaks, 6), 13).max(1)
    gains = _QUIET / nearby.clip(_QUIET / _MAX_GAIN, _QUIET)
    smooth: Floats = np.interp(np.arange(len(audio)) / step - 0.5, np.arange(len(gains)), gains).astype(np.float32)
    return audio * smooth


def _parts(path: Path, from_s: float, rate: int, stereo: bool) -> Iterator[tuple[int | None, Floats]]:
    """Resampled pieces, each with the number of the sample that it should start at."""
    with open_media(path) as container:
        stream = sound_stream(container)
        if stream is None:
            return
        seek(container, from_s)
        origin_s, tick_s = start_s(container), float(stream.time_base or 0)
        shape, resampler = None, av.AudioResampler()
        for packet in packets(container, [stream]):
            for frame in decode(stream, packet):
                if shape != (shape := (frame.format.name, frame.layout.name, frame.rate)):  # broadcasts switch midway
                    resampler = av.AudioResampler("flt", "stereo" if stereo else "mono", rate)
                due = None if frame.pts is None else round((frame.pts * tick_s - origin_s) * rate)
                frame.pts = None
                for piece in resampler.resample(frame):
                    yield due, np.asarray(piece.to_ndarray(), np.float32).reshape((-1, 2) if stereo else -1)
                    due = None
