"""A search, once its query is embedded: score each channel's candidates, fuse them, and describe the hits."""

import itertools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

from reelseek.errors import ReelseekError, VectorIndexError
from reelseek.retrieval import calibration, mean
from reelseek.retrieval.frames import FrameScorer
from reelseek.retrieval.fusion import Moment, moments
from reelseek.retrieval.lookup import Lookup
from reelseek.retrieval.match import Scorer
from reelseek.retrieval.passages import PassageScorer
from reelseek.retrieval.query import Query
from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.store.catalog.candidates import slots_around
from reelseek.store.catalog.search_view import SearchView
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Evidence, Floats, Generation, Hit, Ints, Results, Span, Video

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Embedded:
    """A query with its vectors, by channel."""

    query: Query
    generations: Mapping[str, Generation]
    vectors: Mapping[str, Floats]
    failures: Mapping[str, ReelseekError]


def rank(
    view: SearchView,
    index: VectorIndex,
    embedded: Embedded,
    text_channels: Mapping[str, float],
    stopwatch: Stopwatch,
    *,
    by_mean: bool,
) -> Results:
    """`text_channels` gives each one's doubt. Keywords count even where there are no vectors, unless `by_mean`."""
    query, failures = embedded.query, dict(embedded.failures)
    timed = cast(VectorIndex, _Timed(index, stopwatch))  # scorers only search
    scorers = _scorers(view, timed, embedded, text_channels, by_keyword=not by_mean)
    for channel, scorer in scorers.items():
        try:
            scorer.propose(view.only)
        except VectorIndexError as error:
            failures[channel] = error
    if by_mean:
        mean.complete({channel: scorer for channel, scorer in scorers.items() if channel not in failures})
    else:
        _compare_leaders(scorers, query.top_k)
    stopwatch.lap("score")

    matches = [match for scorer in scorers.values() for match in scorer.matches.values()]
    if failures and not matches:
        raise next(iter(failures.values()))
    if by_mean:
        ranked = mean.moments(scorers, text_channels, query)
    else:
        ranked = moments(matches, lambda match: scorers[match.channel].tighten(match), query.group_by)
    best = list(itertools.islice(ranked, query.top_k))
    found = view.videos({moment.video for moment in best})
    hits = [_hit(moment, found[moment.video]) for moment in best if moment.video in found]
    stopwatch.lap("fuse")
    if failures:
        _log.info("degraded", extra={"causes": {channel: str(error) for channel, error in failures.items()}})
    return Results(hits, confident=bool(hits) and hits[0].is_good, degraded=sorted(failures))


class _Timed:
    """The index, with its time told apart from that of the scorers that call it."""

    def __init__(self, index: VectorIndex, stopwatch: Stopwatch) -> None:
        self._index, self._stopwatch = index, stopwatch

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        self._stopwatch.lap("score")
        try:
            return self._index.search(generation, vector, limit, only)
        finally:
            self._stopwatch.lap("index")


def _scorers(
    view: SearchView,
    index: VectorIndex,
    embedded: Embedded,
    text_channels: Mapping[str, float],
    *,
    by_keyword: bool,
) -> dict[str, Scorer]:
    query, wanted, vectors = embedded.query, embedded.generations, embedded.vectors
    scorers: dict[str, Scorer] = {}
    for channel, vector in vectors.items():
        if channel not in text_channels:
            encoder = wanted[channel].encoder
            by_image = query.image is not None and encoder.image_side
            scale = (calibration.IMAGE_TO_FRAMES if by_image else calibration.TEXT_TO_FRAMES)[encoder.family]
            scorers[channel] = FrameScorer(view, index, wanted[channel], query, vector, scale)
    if query.text:
        lookup = Lookup(view, query.text if by_keyword else "")
        for channel in filter(query.weight, text_channels):
            meaning = (wanted[channel], vectors[channel]) if channel in vectors else None
            scorers[channel] = PassageScorer(view, index, channel, query, lookup, meaning, text_channels[channel])
    return scorers


def _compare_leaders(scorers: Mapping[str, Scorer], top_k: int) -> None:
    """Score the leading matches in the other channels too. Only good ones, since only those can gain by it."""
    good = (match for scorer in scorers.values() for match in scorer.matches.values() if match.odds > 0)
    leaders = sorted(good, reverse=True)[: 2 * top_k]
    for channel, scorer in scorers.items():
        others = (match for match in leaders if match.channel != channel)
        scorer.visit({slot for match in others for slot in slots_around(match.video, Span(match.start_s, match.end_s))})


def _hit(moment: Moment, video: Video) -> Hit:
    def ends(span: Span) -> tuple[float, float]:
        return round(min(span.start_s, video.duration_s), 2), round(min(span.end_s, video.duration_s), 2)

    evidence = [Evidence(*ends(span), match.channel, _score(match.odds), match.text) for match, span in moment.evidence]
    return Hit(*ends(moment.span), video.video_id, video.path, video.title, _score(moment.odds), evidence)


def _score(odds: float) -> float:
    return round(0.5 + 0.5 * math.tanh(odds / 2), 6)
