"""Reading segments and passages for exact scoring: by key, or by when they occur."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog.schema import passages, segments, vectors
from reelseek.store.catalog.statements import among
from reelseek.types import MAX_SEGMENT_S, Span

_SLOTS_PER_VIDEO = 1 << 20


class SegmentRow(NamedTuple):
    key: int
    video: int
    edges_s: bytes
    baselines: bytes
    frames: bytes


class PassageRow(NamedTuple):
    key: int
    video: int
    start_s: float
    end_s: float
    text: str
    terms: str
    vector: bytes | None


def slot(video: int, time_s: float) -> int:
    """One number for a video and a half-minute of it, so that "what else happens then" is one index lookup."""
    return video * _SLOTS_PER_VIDEO + min(int(time_s // MAX_SEGMENT_S), _SLOTS_PER_VIDEO - 1)


def slots_around(video: int, span: Span) -> set[int]:
    """Where evidence that overlaps the start of `span` is filed. What covers a whole video starts at 0."""
    first, last = max(span.start_s - MAX_SEGMENT_S, 0), min(span.end_s, span.start_s + MAX_SEGMENT_S)
    return {slot(video, 0), *range(slot(video, first), slot(video, last) + 1)}


_GENERATION = sql.bindparam("generation", type_=sql.BigInteger)
_SEGMENTS = sql.select(segments.c.id, segments.c.video, segments.c.edges_s, segments.c.baselines, segments.c.frames)
_PASSAGES = sql.select(*passages.c["id", "video", "start_s", "end_s", "text", "terms"], vectors.c.vector).outerjoin(
    vectors, (vectors.c.generation == _GENERATION) & (vectors.c.key == passages.c.id)
)
_SEGMENTS_BY_KEY = _SEGMENTS.where(among(segments.c.id, "wanted"))
_SEGMENTS_BY_SLOT = _SEGMENTS.where(among(segments.c.slot, "wanted"), segments.c.generation == _GENERATION)
_PASSAGES_BY_KEY = _PASSAGES.where(among(passages.c.id, "wanted"))
_PASSAGES_BY_SLOT = _PASSAGES.where(among(passages.c.slot, "wanted"), passages.c.channel == sql.bindparam("channel"))


def segments_by_key(connection: Connection, keys: Iterable[int]) -> list[SegmentRow]:
    return [SegmentRow(*row) for row in _rows(connection, _SEGMENTS_BY_KEY, keys)]


def segments_by_slot(connection: Connection, generation: int, slots: Iterable[int]) -> list[SegmentRow]:
    return [SegmentRow(*row) for row in _rows(connection, _SEGMENTS_BY_SLOT, slots, generation=generation)]


def passages_by_key(connection: Connection, generation: int | None, keys: Iterable[int]) -> list[PassageRow]:
    return [PassageRow(*row) for row in _rows(connection, _PASSAGES_BY_KEY, keys, generation=generation)]


def passages_by_slot(
    connection: Connection, generation: int | None, channel: str, slots: Iterable[int]
) -> list[PassageRow]:
    return [
        PassageRow(*row) for row in _rows(connection, _PASSAGES_BY_SLOT, slots, generation=generation, channel=channel)
    ]


def _rows(connection: Connection, query: sql.Executable, wanted: Iterable[int], **values: object) -> Sequence[Any]:
    listed = list(wanted)
    return connection.execute(query, {"wanted": listed, **values}).all() if listed else []
