"""Scoring segments of frames exactly, and finding the ends of the moment around the best frame."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reelseek.retrieval.calibration import FrameScale
from reelseek.retrieval.match import Match, shortlist
from reelseek.retrieval.query import Query
from reelseek.store.catalog.candidates import SegmentRow
from reelseek.store.catalog.search_view import SearchView
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Floats, Generation, Ints, Span

_BUDGET = 128
_LIKENESS = 0.3  # how much looking like the best frame counts, beside matching the query
_NEARBY_FRAMES = 12
_REACH = 0.58  # of the drop from the best frame to its surroundings

# Once a block this large has been freed, glibc keeps that much for reuse. Otherwise it hands each search's few
# megabytes back to the kernel, and faulting them in again is a quarter of the search.
np.empty(16 << 20, np.uint8)


class _Frames(NamedTuple):
    vectors: Floats
    edges_s: NDArray[np.float64]
    relevance: Floats


class FrameScorer:
    def __init__(
        self,
        view: SearchView,
        index: VectorIndex,
        generation: Generation,
        query: Query,
        vector: Floats,
        scale: FrameScale,
    ) -> None:
        self._view, self._index, self._generation = view, index, generation
        self._query, self._vector, self._scale = query, vector, scale
        self.matches: dict[int, Match] = {}
        self._frames: dict[int, tuple[SegmentRow, slice, Floats, Floats]] = {}

    def propose(self, only: Ints | None) -> None:
        keys = shortlist(lambda n: self._index.search(self._generation, self._vector, n, only), self._query, _BUDGET)
        self._score(self._view.segments_by_key(keys))

    def visit(self, slots: Iterable[int]) -> None:
        rows = self._view.segments_by_slot(self._generation.id, slots)
        self._score([row for row in rows if row.key not in self.matches])

    def tighten(self, match: Match) -> Span:
        # A video's segments are stored in order, so its neighbours have the keys next to its own.
        def run(step: int) -> list[_Frames]:
            chain = [match]
            while (near := self.matches.get(chain[-1].key + step)) and _touch(near, chain[-1]):
                chain.append(near)
            return [self._frames_of(near.key) for near in chain[1:]]

        before, own = run(-1)[::-1], self._frames_of(match.key)
        parts = [*before, own, *run(1)]
        peak = sum(len(part.relevance) for part in before) + int(own.relevance.argmax())
        best = own.vectors[own.relevance.argmax()]
        fit = np.concatenate([part.relevance + _LIKENESS * np.vecdot(part.vectors, best) for part in parts])
        edges_s = np.concatenate([*(part.edges_s[:-1] for part in parts), parts[-1].edges_s[-1:]])
        return span_around(peak, fit, edges_s, self._scale.least_drop)

    def _frames_of(self, key: int) -> _Frames:
        row, part, vectors, relevance = self._frames[key]
        return _Frames(vectors[part], np.frombuffer(row.edges_s, "<f8"), relevance[part])

    def _score(self, rows: Sequence[SegmentRow]) -> None:
        """A segment's score is that of its frames' mean, weighted by how well each matches and how long it lasts."""
        scale, channel = self._scale, self._generation.channel
        if not rows:
            return
        vectors = widened(b"".join(row.frames for row in rows)).reshape(-1, len(self._vector))
        baselines = np.frombuffer(b"".join(row.baselines for row in rows), "<f4")
        bounds = np.cumsum([0, *(len(row.baselines) // baselines.itemsize for row in rows)])
        edges_s = np.frombuffer(b"".join(row.edges_s for row in rows), "<f8")
        firsts = bounds + np.arange(len(bounds))  # each segment has one more edge than it has frames
        lengths_s = np.delete(np.diff(edges_s), firsts[1:-1] - 1)
        similarity = np.vecdot(vectors, self._vector)
        relevance = similarity - scale.baseline_share * baselines
        peaks = np.repeat(np.maximum.reduceat(similarity, bounds[:-1]), np.diff(bounds))
        weights = (np.exp((similarity - peaks) / scale.temperature) * np.sqrt(lengths_s + 1e-3)).astype(np.float32)
        parts = [slice(*ends) for ends in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)]
        pooled = np.array([weights[part].dot(vectors[part]) for part in parts])
        scores = np.add.reduceat(weights * relevance, bounds[:-1]) / np.sqrt(np.vecdot(pooled, pooled))
        scores -= max(float(self._vector @ self._generation.noise) - scale.noise_border, 0)
        odds = scale.odds(scores) + math.log(self._query.weight(channel))
        ends_s = edges_s[firsts[:-1]].tolist(), edges_s[firsts[1:] - 1].tolist()
        for row, part, value, start_s, end_s in zip(rows, parts, odds.tolist(), *ends_s, strict=True):
            self.matches[row.key] = Match(value, row.video, start_s, end_s, channel, row.key)
            self._frames[row.key] = row, part, vectors, relevance


def _touch(a: Match, b: Match) -> bool:
    """Sounds have gaps between them, where there was silence or speech."""
    return a.video == b.video and max(a.start_s, b.start_s) - min(a.end_s, b.end_s) < 0.01


def span_around(
    peak: int, fit: Floats, edges_s: NDArray[np.float64], least_drop: float = FrameScale.least_drop
) -> Span:
    """The stretch around frame `peak` that gains most by holding frames that fit, against those that do not."""
    nearby = np.sort(fit[max(peak - _NEARBY_FRAMES, 0) : peak + _NEARBY_FRAMES + 1])
    drop = max(_REACH * (fit[peak] - nearby[(len(nearby) - 1) // 4]), least_drop)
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
