"""A few small pictures a second from a video, decoding as little of it as possible."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from reelseek.media.container import Packet, decode, groups, open_media, packets, picture_stream, start_s
from reelseek.media.pictures import frame_picture
from reelseek.types import Pixels

_STEP_S = 0.24
_COSTLY_PIXELS = 500_000  # from here on, decoding costs more than the encoder does
_CUT_SHARE = 0.25


@dataclass(frozen=True)
class Look:
    time_s: float
    pixels: Pixels


@dataclass(frozen=True)
class Sight:
    """A decoded frame, not yet scaled."""

    time_s: float
    frame: av.VideoFrame
    scalers: dict[tuple[int, int], VideoReformatter]

    def picture(self, size: tuple[int, int]) -> Pixels:
        return frame_picture(self.frame, size, self.scalers[size])


def looks(seen: Iterable[Sight], *, size: tuple[int, int]) -> Iterator[Look]:
    return (Look(sight.time_s, sight.picture(size)) for sight in seen)


def sights(path: Path, *, max_gap_s: float) -> Iterator[Sight]:
    """Frames in order of time: about four a second, or one in `max_gap_s` where the stream shows no change."""
    with open_media(path) as container:
        stream = picture_stream(container)
        if stream is None:
            return
        tick_s, origin_s = float(stream.time_base or 0), start_s(container)
        scalers: dict[tuple[int, int], VideoReformatter] = defaultdict(VideoReformatter)
        due_s = time_s = 0.0
        passed: av.VideoFrame | None = None
        for frame in _frames(stream, packets(container, [stream]), max_gap_s):
            before_s = time_s
            time_s = max(time_s, frame.pts * tick_s - origin_s) if frame.pts is not None else time_s + 0.04
            if passed and time_s >= due_s + _STEP_S:  # in a screen recording, a frame can stay up for minutes
                yield Sight(before_s, passed, scalers)
            passed = frame if time_s < due_s else None
            if not passed:
                yield Sight(time_s, frame, scalers)
                due_s = time_s + _STEP_S
        if passed:
            yield Sight(time_s, passed, scalers)


def _frames(stream: av.VideoStream, coded: Iterable[Packet], max_gap_s: float) -> Iterator[av.VideoFrame]:
    decoder = stream.codec_context
    costly = decoder.width * decoder.height >= _COSTLY_PIXELS
    decoder.thread_type = "AUTO" if costly else "NONE"
    if (stream.average_rate or 0) >= 20:
        decoder.skip_frame = "NONREF"
    skipped, last_key_s = False, -np.inf
    for group, after in groups(coded):
        key, next_key = group[0], after if after and after.is_keyframe else None
        wanted = len(group)
        if costly and key.is_keyframe and key.pts is not None:
            if skipped:  # the leading frames of an open group refer to frames that were not decoded
                group = [packet for packet in group if packet.pts is None or packet.pts >= key.pts]
            key_s = float(key.pts * key.time_base)
            if len(group) == 1 and next_key and 0 < key_s - last_key_s < _STEP_S:
                continue  # every frame is a key frame, as in ProRes
            last_key_s = key_s
            wanted = _worth_decoding(group, next_key, max_gap_s) if next_key else len(group)
        for packet in group[:wanted]:
            yield from decode(stream, packet)
        if skipped := wanted < len(group):
            yield from decode(stream, None)
            decoder.flush_buffers()
    yield from decode(stream, None)


def _worth_decoding(group: list[Packet], next_key: Packet, max_gap_s: float) -> int:
    """How many of the group's packets to decode: past its last cut, and to within `max_gap_s` of the next key frame.

    A cut shows without decoding, as a packet that is large beside a key frame's. So does fast motion, which is
    then decoded as well: at a constant bit rate, nothing else tells the two apart.
    """
    sizes = np.array([packet.size for packet in group[1:]])
    times = [packet.pts for packet in (*group, next_key) if packet.pts is not None]
    if not len(sizes) or len(times) <= len(group):
        return len(group)
    times_s = np.array(times) * float(next_key.time_base)
    cut_size = _CUT_SHARE * min(group[0].size, next_key.size)
    cuts_s = times_s[1:-1][sizes > cut_size] + _STEP_S
    until_s = max(itertools.chain([times_s[-1] - max_gap_s], cuts_s))
    reached = np.flatnonzero(times_s[:-1] >= until_s)
    return int(reached[0]) + 1 if len(reached) else len(group)
