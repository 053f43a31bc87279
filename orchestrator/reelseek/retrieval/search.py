"""One search: embed the query, score each channel's candidates, fuse them, and describe the hits."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from reelseek.engine.protocol import Engine, require
from reelseek.errors import ModelError, UsageError
from reelseek.media.pictures import image_square
from reelseek.retrieval import calibration
from reelseek.retrieval.bm25 import Bm25
from reelseek.retrieval.frames import FrameScorer
from reelseek.retrieval.fusion import Moment, moments
from reelseek.retrieval.match import Scorer
from reelseek.retrieval.passages import PassageScorer
from reelseek.retrieval.query import Query
from reelseek.store import generations, keywords, videos
from reelseek.store.candidates import slots_around
from reelseek.store.catalog import Catalog
from reelseek.store.vector_index import VectorIndex
from reelseek.text import terms
from reelseek.types import Encoder, Evidence, Floats, Generation, Hit, Results, Span, Video

_MOST_TERMS = 64


def search(catalog: Catalog, index: VectorIndex, engine: Engine, query: Query, text_channels: Sequence[str]) -> Results:
    """`text_channels` are searched by keyword even when they have no vectors."""
    with catalog.read() as connection:
        wanted = {name: found for name, found in generations.active(connection).items() if query.weight(name)}
        if query.image is not None and not query.text and not any(g.encoder.image_side for g in wanted.values()):
            raise UsageError(
                "an image can only be matched with pictures, and none are indexed in the channels searched."
            )
        vectors, failures = _embed(engine, query, wanted)
        scorers = _scorers(connection, index, query, wanted, vectors, text_channels)
        only = videos.matching(connection, query.filter, query.video_ids)
        for scorer in scorers.values():
            scorer.propose(only)
        _compare_leaders(scorers, query.top_k)

        matches = [match for scorer in scorers.values() for match in scorer.matches.values()]
        if failures and not matches:
            raise next(iter(failures.values()))
        ranked = moments(matches, lambda match: scorers[match.channel].tighten(match), query.group_by)
        best = list(itertools.islice(ranked, query.top_k))
        found = videos.by_key(connection, {moment.video for moment in best})
    hits = [_hit(moment, found[moment.video]) for moment in best if moment.video in found]
    return Results(hits, confident=bool(hits) and hits[0].score > 0.5, degraded=sorted(failures))


def _embed(
    engine: Engine, query: Query, wanted: Mapping[str, Generation]
) -> tuple[dict[str, Floats], dict[str, ModelError]]:
    """The query's vector for each channel, and the error for each whose model cannot be had."""

    @functools.cache
    def embed(encoder: Encoder) -> Floats:
        require(engine, encoder)
        if query.image is not None and encoder.image_side:
            return np.asarray(
                engine.embed_images(encoder.model, image_square(query.image, encoder.image_side)[None])[0]
            )
        return engine.embed_query(encoder.model, query.text)

    vectors, failures = {}, {}
    for channel, generation in wanted.items():
        try:
            if query.text or generation.encoder.image_side:
                vectors[channel] = embed(generation.encoder)
        except ModelError as error:
            failures[channel] = error
    return vectors, failures


def _scorers(
    connection: Connection,
    index: VectorIndex,
    query: Query,
    wanted: Mapping[str, Generation],
    vectors: Mapping[str, Floats],
    text_channels: Sequence[str],
) -> dict[str, Scorer]:
    scorers: dict[str, Scorer] = {}
    scales = calibration.TEXT_TO_FRAMES if query.image is None else calibration.IMAGE_TO_FRAMES
    for channel, vector in vectors.items():
        if (generation := wanted[channel]).encoder.image_side:
            scorers[channel] = FrameScorer(
                connection, index, generation, query, vector, scales[generation.encoder.family]
            )
    if query.text:
        words = list(dict.fromkeys(terms(query.text, query=True)))[:_MOST_TERMS]
        bm25 = Bm25(words, keywords.counts(connection, words))
        for channel in filter(query.weight, text_channels):
            meaning = (wanted[channel], vectors[channel]) if channel in vectors else None
            scorers[channel] = PassageScorer(connection, index, channel, query, bm25, meaning)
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
