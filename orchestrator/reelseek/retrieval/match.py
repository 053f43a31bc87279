"""One channel's verdict on one stretch of one video, and what produces it."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

from reelseek.retrieval.query import Query
from reelseek.types import Ints, Span

_WIDEST = 16_384
_LEAST_PER_VIDEO = 4


class Match(NamedTuple):
    odds: float
    video: int
    start_s: float
    end_s: float
    channel: str
    key: int
    text: str | None = None


class Scorer(Protocol):
    """Scores one channel for one query."""

    matches: dict[int, Match]

    def propose(self, only: Ints | None) -> None:
        """Add the channel's own candidates to `matches`. Those that need no index are added before a
        VectorIndexError is raised."""

    def visit(self, slots: Iterable[int]) -> None:
        """Add what the channel has at the times that other channels proposed."""

    def tighten(self, match: Match) -> Span:
        """The moment that `match` is part of."""


def shortlist(nearest: Callable[[int], tuple[Ints, Ints]], query: Query, budget: int) -> list[int]:
    """About `budget` keys from a ranked source of keys and videos, widened when a few long videos fill it."""
    budget = max(budget, 4 * query.top_k)
    if query.group_by == "moment":
        return list(nearest(budget)[0].tolist())
    limit = 2 * budget
    while True:
        keys, videos = nearest(limit)
        distinct, inverse = np.unique(videos, return_inverse=True)
        if len(distinct) >= 2 * query.top_k or len(keys) < limit or limit >= _WIDEST:
            break
        limit = min(4 * limit, _WIDEST)
    grouped = np.argsort(inverse, kind="stable")
    within = np.empty_like(grouped)
    within[grouped] = np.arange(len(keys)) - np.searchsorted(inverse[grouped], inverse[grouped])
    # Each video's best few go first; the rest of a long video's get what room is left.
    share = max(min(_LEAST_PER_VIDEO, budget // (2 * query.top_k)), 1)
    return list(keys[np.argsort(within >= share, kind="stable")[:budget]].tolist())
