"""Scoring passages by meaning and by keyword."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from reelseek.errors import VectorIndexError
from reelseek.retrieval.calibration import KEYWORDS, TEXT_TO_PASSAGES
from reelseek.retrieval.fusion import combined
from reelseek.retrieval.lookup import Lookup
from reelseek.retrieval.match import Match, shortlist
from reelseek.retrieval.query import Query
from reelseek.store.catalog.candidates import PassageRow
from reelseek.store.catalog.search_view import SearchView
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Floats, Generation, Ints, Span

_BUDGET = 48
_PAIRED = 12
_APART = 0.8
_JOIN_GAP_S = 2.0
_JOIN_ODDS = 1.0


class PassageScorer:
    def __init__(
        self,
        view: SearchView,
        index: VectorIndex,
        channel: str,
        query: Query,
        lookup: Lookup,
        meaning: tuple[Generation, Floats] | None,
        doubt: float,
    ) -> None:
        """Without `meaning`, the channel's generation and the query's vector in it, only keywords count."""
        self._view, self._index, self._channel = view, index, channel
        self._query, self._lookup, self._bm25, self._doubt = query, lookup, lookup.bm25, doubt
        self._meaning = meaning and (meaning[0], _without_noise(*meaning))
        self._generation_id = meaning[0].id if meaning else None
        self.matches: dict[int, Match] = {}

    def propose(self, only: Ints | None) -> None:
        keys = set(self._lookup.keys(self._channel, self._query, _BUDGET))
        try:
            if self._meaning:
                generation, vector = self._meaning
                keys.update(shortlist(lambda n: self._index.search(generation, vector, n, only), self._query, _BUDGET))
        except VectorIndexError:
            self._add(keys)  # keywords need no index
            raise
        self._add(keys)

    def visit(self, slots: Iterable[int]) -> None:
        if not (self._meaning or self._bm25.can_score):
            return
        rows = self._view.passages_by_slot(self._generation_id, self._channel, slots)
        self._score([row for row in rows if row.key not in self.matches])

    def tighten(self, match: Match) -> Span:
        """The passage, with those next to it that are good matches and nearly as good."""
        least = max(match.odds - _JOIN_ODDS, 0)
        near = [other for other in self.matches.values() if other.video == match.video and other.odds > least]
        start_s, end_s = match.start_s, match.end_s
        for other in sorted(near, key=lambda other: (abs(other.start_s - match.start_s), other.end_s - other.start_s)):
            if 0 <= other.start_s - end_s <= _JOIN_GAP_S or 0 <= start_s - other.end_s <= _JOIN_GAP_S:
                start_s, end_s = min(start_s, other.start_s), max(end_s, other.end_s)
        return Span(start_s, end_s)

    def _add(self, keys: Iterable[int]) -> None:
        self._score(self._view.passages_by_key(self._generation_id, keys))

    def _keyword_shares(self, rows: Sequence[PassageRow]) -> Floats:
        """A query's words may stand apart at one time, as in a slide's title and its body."""
        shares = np.array([self._bm25.score(row.terms) for row in rows], np.float32)
        best = [(at, rows[at]) for at in np.argsort(-shares)[:_PAIRED].tolist() if shares[at] > 0]
        for (at, one), (_, other) in itertools.combinations(best, 2):
            if one.video == other.video and max(one.start_s, other.start_s) < min(one.end_s, other.end_s) < math.inf:
                both = " ".join(dict.fromkeys(f"{one.terms} {other.terms}".split()))
                shares[at] = max(shares[at], _APART * self._bm25.score(both))
        return shares

    def _score(self, rows: Sequence[PassageRow]) -> None:
        shares = self._keyword_shares(rows)
        by_keyword = np.where(shares > 0, KEYWORDS.odds(shares), -np.inf)
        by_meaning = np.full(len(rows), -np.inf)
        if self._meaning and (embedded := {at: row.vector for at, row in enumerate(rows) if row.vector}):
            generation, vector = self._meaning
            vectors = np.frombuffer(b"".join(embedded.values()), "<f2").reshape(len(embedded), -1)
            by_meaning[list(embedded)] = TEXT_TO_PASSAGES[generation.encoder.family].odds(np.vecdot(vectors, vector))
        lift = math.log(self._query.weight(self._channel))
        for row, *odds in zip(rows, by_keyword.tolist(), (by_meaning - self._doubt).tolist(), strict=True):
            if (value := combined(odds)) > -math.inf:
                self.matches[row.key] = Match(
                    value + lift, row.video, row.start_s, row.end_s, self._channel, row.key, row.text
                )


def _without_noise(generation: Generation, vector: Floats) -> Floats:
    """An encoder puts every word that it does not know in one place, where nonsense would match any name."""
    share = TEXT_TO_PASSAGES[generation.encoder.family].noise_share
    return vector - generation.noise * share * float(vector @ generation.noise)
