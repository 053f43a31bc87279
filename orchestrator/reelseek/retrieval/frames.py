"""Scoring segments of frames exactly, and finding the ends of the moment around the best frame."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.retrieval.calibration import FrameScale
from reelseek.retrieval.match import Match, shortlist
from reelseek.retrieval.query import Query
from reelseek.store import candidates
from reelseek.store.candidates import SegmentRow
from reelseek.store.vector_index import VectorIndex
from reelseek.types import Floats, Generation, Ints, Span

_BUDGET = 128
_LIKENESS = 0.3  # how much looking like the best frame counts, beside matching the query
_NEARBY_FRAMES = 12
_REACH = 0.58  # of the drop from the best frame to its surroundings
_LEAST_DROP = 0.03


@dataclass(frozen=True)
class _Frames:
    vectors: Floats
    edges_s: NDArray[np.float64]
    relevance: Floats


class FrameScorer:
    def __init__(
        self,
        connection: Connection,
        index: VectorIndex,
        generation: Generation,
        query: Query,
        vector: Floats,
        scale: FrameScale,
    ) -> None:
        self._connection, self._index, self._generation = connection, index, generation
        self._query, self._vector, self._scale = query, vector, scale
        self.matches: dict[int, Match] = {}
        self._frames: dict[int, _Frames] = {}

    def propose(self, only: Ints | None) -> None:
        keys = shortlist(lambda n: self._index.search(self._generation, self._vector, n, only), self._query, _BUDGET)
        self._score(candidates.segments_by_key(self._connection, keys))

    def visit(self, slots: Iterable[int]) -> None:
        rows = candidates.segments_by_slot(self._connection, self._generation.id, slots)
        self._score([row for row in rows if row.key not in self.matches])

    def tighten(self, match: Match) -> Span:
        # A video's segments are stored in order, so its neighbours have the keys next to its own.
        def run(step: int) -> list[_Frames]:
            keys = [match.key]
            while (near := self.matches.get(keys[-1] + step)) and near.video == match.video:
                keys.append(near.key)
            return [self._frames[key] for key in keys[1:]]

        before, own = run(-1)[::-1], self._frames[match.key]
        parts = [*before, own, *run(1)]
        peak = sum(len(part.relevance) for part in before) + int(own.relevance.argmax())
        best = own.vectors[own.relevance.argmax()]
        fit = np.concatenate([part.relevance + _LIKENESS * np.vecdot(part.vectors, best) for part in parts])
        return span_around(peak, fit, np.concatenate([*(part.edges_s[:-1] for part in parts), parts[-1].edges_s[-1:]]))

    def _score(self, rows: Sequence[SegmentRow]) -> None:
        """A segment's score is that of its frames' mean, weighted by how well each matches and how long it lasts."""
        scale, channel = self._scale, self._generation.channel
        if not rows:
            return
        vectors = widened(b"".join(row.frames for row in rows)).reshape(-1, len(self._vector))
        baselines = np.frombuffer(b"".join(row.baselines for row in rows), "<f4")
        edges_s = [np.frombuffer(row.edges_s, "<f8") for row in rows]
        lengths_s = np.concatenate([edges[1:] - edges[:-1] for edges in edges_s])
        similarity = np.vecdot(vectors, self._vector)
        relevance = similarity - scale.baseline_share * baselines
        bounds = np.cumsum([0, *(len(edges) - 1 for edges in edges_s)])
        peaks = np.repeat(np.maximum.reduceat(similarity, bounds[:-1]), np.diff(bounds))
        weights = (np.exp((similarity - peaks) / scale.temperature) * np.sqrt(lengths_s + 1e-3)).astype(np.float32)
        parts = [slice(*ends) for ends in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)]
        pooled = np.array([weights[part] @ vectors[part] for part in parts])
        scores = np.add.reduceat(weights * relevance, bounds[:-1]) / np.sqrt(np.vecdot(pooled, pooled))
        scores -= max(float(self._vector @ self._generation.noise) - scale.noise_border, 0)
        odds = scale.odds(scores) + math.log(self._query.weight(channel))
        for row, part, edges, value in zip(rows, parts, edges_s, odds.tolist(), strict=True):
            self.matches[row.key] = Match(value, row.video, float(edges[0]), float(edges[-1]), channel, row.key)
            self._frames[row.key] = _Frames(vectors[part], edges, relevance[part])


def span_around(peak: int, fit: Floats, edges_s: NDArray[np.float64]) -> Span:
    """The stretch around frame `peak` that gains most by holding frames that fit, against those that do not."""
    nearby = np.sort(fit[max(peak - _NEARBY_FRAMES, 0) : peak + _NEARBY_FRAMES + 1])
    drop = max(_REACH * (fit[peak] - nearby[(len(nearby) - 1) // 4]), _LEAST_DROP)
    gains = (fit - fit[peak] + drop) * np.diff(edges_s)
    back, on = (int(np.concatenate([[0], side]).cumsum().argmax()) for side in (gains[:peak][::-1], gains[peak + 1 :]))
    return Span(float(edges_s[peak - back]), float(edges_s[peak + 1 + on]))


def widened(halves: bytes) -> Floats:
    """Finite float16 values as float32, exactly. NumPy's own cast takes five times as long."""
    bits = np.frombuffer(halves, "<i2").astype(np.int32)
    bits <<= 13
    bits &= ~0x70000000  # the copies of the sign that widening left in the exponent
    values = bits.view(np.float32)
    values *= 2.0**112  # the difference between the two formats' exponent biases
    return values
