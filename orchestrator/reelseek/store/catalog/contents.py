"""What one video holds, in order of time, for someone to read."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.store.catalog.database import reading
from reelseek.store.catalog.schema import generations, passages, segments, vectors, videos
from reelseek.store.catalog.scoping import in_scope
from reelseek.types import Line, Span


@dataclass(frozen=True)
class Sentence(Line):
    channel: str
    vector: NDArray[np.float16] | None = field(default=None, compare=False, repr=False)
    track: int = 0
    """0 is the channel's own text, such as the transcript. The others are subtitles in other languages."""


@dataclass(frozen=True)
class Frame(Span):
    vector: NDArray[np.float16] = field(compare=False, repr=False)


_OF_VIDEO = videos.c.video_id == sql.bindparam("video_id")
_ACTIVE = sql.select(generations.c.id).where(generations.c.active, generations.c.channel == passages.c.channel)
_SENTENCES = (
    sql.select(*passages.c["start_s", "end_s", "text", "channel", "track"], vectors.c.vector)
    .join_from(videos, passages)
    .outerjoin(vectors, (vectors.c.key == passages.c.id) & (vectors.c.generation == _ACTIVE.scalar_subquery()))
    .where(_OF_VIDEO, passages.c.end_s >= sql.bindparam("start_s"), passages.c.start_s <= sql.bindparam("end_s"))
    .order_by(passages.c.id)
)
_FRAMES = (
    sql.select(segments.c.edges_s, segments.c.frames)
    .join_from(videos, segments)
    .join(generations, generations.c.id == segments.c.generation)
    .where(_OF_VIDEO, generations.c.active, generations.c.channel == sql.bindparam("channel"))
    .order_by(segments.c.id)
)
_WHOLE = Span(0, math.inf)
_PAIR_S = 30  # how far the other half of a pair of sentences can lie


@reading
def sentences(connection: Connection, scope: Scope, video_id: str, within: Span = _WHOLE) -> list[Sentence]:
    """Every channel's text that touches `within`. Text about the whole video ends at infinity."""
    wider = {"video_id": video_id, "start_s": within.start_s - _PAIR_S, "end_s": within.end_s + _PAIR_S}
    rows: Sequence[Any] = connection.execute(_SENTENCES.where(in_scope(scope)), wider).all()
    pairs = {f"{first.text} {second.text}" for first, second in itertools.pairwise(rows)}
    found = (
        Sentence(start_s, end_s, text, channel, np.frombuffer(vector, "<f2") if vector else None, track)
        for start_s, end_s, text, channel, track, vector in rows
        if text not in pairs and end_s >= within.start_s and start_s <= within.end_s
    )
    return sorted(found, key=lambda sentence: sentence.start_s)


@reading
def frames(connection: Connection, scope: Scope, video_id: str, channel: str) -> list[Frame]:
    found: list[Frame] = []
    visible = _FRAMES.where(in_scope(scope))
    for edges, values in connection.execute(visible, {"video_id": video_id, "channel": channel}):
        edges_s = np.frombuffer(edges, "<f8").tolist()
        rows = np.frombuffer(values, "<f2").reshape(len(edges_s) - 1, -1)
        found += map(Frame, edges_s[:-1], edges_s[1:], rows, strict=True)
    return found
