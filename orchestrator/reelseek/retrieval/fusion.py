"""Matches from every channel, merged into ranked moments."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from reelseek.retrieval.calibration import AGREEMENT
from reelseek.retrieval.match import Match
from reelseek.retrieval.query import GroupBy
from reelseek.types import Span

_SAME_MOMENT = 0.3  # of the shorter span


@dataclass(frozen=True)
class Moment:
    video: int
    span: Span
    odds: float
    evidence: list[tuple[Match, Span]]

    @classmethod
    def of(cls, video: int, odds: float, evidence: list[tuple[Match, Span]]) -> Moment:
        """At its best evidence that has a time. A title tells which video, but not when."""
        return cls(video, next((span for _, span in evidence if span.end_s < math.inf), evidence[0][1]), odds, evidence)


def combined(odds: Iterable[float]) -> float:
    """The best, raised a little by each other good match. A poor match counts for as much as none at all,
    so that a video neither gains nor loses by lacking a channel."""
    best, *others = sorted(odds, reverse=True)
    return best + AGREEMENT * sum(other for other in others if other > 0)


def moments(matches: Iterable[Match], tighten: Callable[[Match], Span], group_by: GroupBy) -> Iterator[Moment]:
    """Best first. Ends are worked out only for the moments that are asked for."""
    taken: dict[int, list[Span]] = {}
    for odds, group in _groups(matches):
        video = group[0].video
        spans = taken.setdefault(video, [])
        if spans and (group_by == "video" or all(any(_within(match, old) for old in spans) for match in group)):
            continue
        moment = Moment.of(video, odds, [(match, tighten(match)) for match in group])
        span = moment.span
        if not any(span.shared_s(old) >= _SAME_MOMENT * min(span.length_s, old.length_s) > 0 for old in spans):
            spans.append(span)
            yield moment


def _within(match: Match, span: Span) -> bool:
    return span.start_s <= match.start_s and match.end_s <= span.end_s


def _groups(matches: Iterable[Match]) -> list[tuple[float, list[Match]]]:
    """Each match with, if it is good, the best good match of each other channel at the same time."""
    ranked = sorted(matches, key=lambda match: (-match.odds, match.video, match.start_s))
    good: dict[int, dict[str, list[Match]]] = {}
    for match in ranked:
        if match.odds > 0:
            good.setdefault(match.video, {}).setdefault(match.channel, []).append(match)
    groups = []
    for match in ranked:
        members = [match]
        for channel, others in good[match.video].items() if match.odds > 0 and match.end_s < math.inf else ():
            if channel != match.channel:
                members += islice((o for o in others if o.start_s < match.end_s and match.start_s < o.end_s), 1)
        members.sort(reverse=True)
        groups.append((combined(member.odds for member in members) if members[1:] else match.odds, members))
    return sorted(groups, key=lambda group: -group[0])
