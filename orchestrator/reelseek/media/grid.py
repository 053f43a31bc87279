"""One frame in each interval of a video, and the fewest packets that give those frames."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reelseek.media.container import Packet, groups

_EPSILON_S = 1e-3  # containers round timestamps to milliseconds


@dataclass(frozen=True)
class Piece:
    """Packets in the order of decoding, from a key frame to the last that is needed."""

    packets: list[Packet]
    wanted: dict[int, float]
    """Places in `packets` and the times of their frames, in order of time."""
    ends: bool
    """False if the next piece, which then starts at no key frame, needs what this one leaves in the decoder."""

    @property
    def stands_alone(self) -> bool:
        return self.ends and self.packets[0].is_keyframe and all(packet.pts is not None for packet in self.packets)


def pieces(
    coded: Iterable[Packet], *, origin_s: float, duration_s: float, interval_s: float, exact: bool
) -> Iterator[Piece]:
    """Each interval's middle frame. Unless `exact`, a key frame in the interval serves instead: it decodes alone."""
    cell, clock_s = 0, 0.0

    def time_s(packet: Packet) -> float:
        nonlocal clock_s
        stamp = packet.dts if packet.pts is None else packet.pts
        clock_s = clock_s + 0.04 if stamp is None else stamp * float(packet.time_base) - origin_s
        return clock_s

    def cell_of(at_s: float) -> int:
        return int((at_s + _EPSILON_S) // interval_s)

    def middle_s() -> float:
        return (cell * interval_s + min((cell + 1) * interval_s, duration_s)) / 2

    for group, after in groups(coded):
        key = group[0]
        if key.is_keyframe and key.pts is not None:  # an open group's leading frames refer to the group before
            group = [packet for packet in group if packet.pts is None or packet.pts >= key.pts]
        times_s = [time_s(packet) for packet in group]
        shown = sorted((at_s, place) for place, at_s in enumerate(times_s) if not group[place].is_discard)
        until_s = time_s(after) if after else duration_s
        ends = after is None or after.is_keyframe
        # The first interval is never left to its key frame, since many videos fade in from black.
        keyed = cell_of(until_s) if after and after.is_keyframe and not exact else 0

        wanted: dict[int, float] = {}
        if not exact and key.is_keyframe and not key.is_discard and 0 < cell == cell_of(times_s[0]):
            wanted[0], cell = times_s[0], cell + 1
        while shown and cell * interval_s < duration_s and middle_s() + _EPSILON_S < until_s and not 0 < keyed == cell:
            at_s, place = shown[max(bisect.bisect(shown, (middle_s() + _EPSILON_S, 0)) - 1, 0)]
            wanted[place], cell = max(at_s, 0.0), cell + 1
        if wanted or not ends or not key.is_keyframe:
            yield Piece(group[: max(wanted, default=0) + 1] if ends else group, wanted, ends)


def edges(times_s: list[float], *, duration_s: float, interval_s: float) -> list[float]:
    """Where each frame's share of the video begins, and the last one's ends. A frame can stay up for minutes."""
    inner = (max((a + b) / 2, b - interval_s) for a, b in itertools.pairwise(times_s))
    return list(itertools.accumulate([0.0, *(min(edge_s, duration_s) for edge_s in inner), duration_s], max))
