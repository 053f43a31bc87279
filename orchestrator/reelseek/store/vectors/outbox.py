"""How a vector index learns what changed in the catalog."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.store.catalog.database import reading
from reelseek.store.catalog.schema import outbox, vectors
from reelseek.store.catalog.statements import among
from reelseek.types import Generation, Ints

_CHUNK = 20_000
_COLUMNS = vectors.c["key", "video", "vector"]
# Adding 0 keeps a planner from walking the whole generation by its primary key, when only a few videos are wanted.
_IN_GENERATION = vectors.c.generation + 0 == sql.bindparam("generation", type_=sql.BigInteger)
_OF_VIDEOS = sql.select(*_COLUMNS).where(among(vectors.c.video, "videos"), _IN_GENERATION)
_COUNT_OF_VIDEOS = sql.select(sql.func.count()).select_from(
    _OF_VIDEOS.with_only_columns(vectors.c.video).limit(sql.bindparam("most")).subquery()
)


@dataclass(frozen=True)
class Vectors:
    keys: Ints
    videos: Ints
    values: NDArray[np.float16]

    @classmethod
    def none(cls, generation: Generation) -> Vectors:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, generation.encoder.dimensions), "<f2"))


class Change(NamedTuple):
    """A row of the outbox."""

    revision: int
    video: int


def changed_videos(connection: Connection, generation: Generation, since: int, most: int | None = None) -> Ints:
    """The videos whose vectors, as an index held them at revision `since`, no longer count."""
    return np.array(connection.scalars(_changed(generation, since).limit(most)).all(), np.int64)


@reading
def next_changes(connection: Connection, generation: Generation, since: int, about: int) -> list[Change]:
    """The oldest changes after revision `since`, in order. The last revision among them is there in full."""
    query = _changed(generation, since).with_only_columns(*outbox.c["revision", "video"]).order_by(outbox.c.revision)
    first = connection.execute(query.limit(about)).all()
    return [Change(*row) for row in first and connection.execute(query.where(outbox.c.revision <= first[-1].revision))]


@reading
def count_new(connection: Connection, generation: Generation, since: int) -> int:
    return int(connection.execute(_new(generation, since, sql.func.count()), {"generation": generation.id}).one()[0])


def new_vectors(connection: Connection, generation: Generation, since: int) -> Iterator[Vectors]:
    """The present vectors of the videos that changed, a chunk at a time."""
    query = _new(generation, since, *_COLUMNS).execution_options(yield_per=_CHUNK)
    return map(_vectors, connection.execute(query, {"generation": generation.id}).partitions())


def are_few(connection: Connection, generation: Generation, videos: Ints, most: int) -> bool:
    """Whether there are at most `most` of `videos`, and of their vectors."""
    values = {"generation": generation.id, "videos": videos, "most": most + 1}
    return len(videos) <= most and connection.execute(_COUNT_OF_VIDEOS, values).scalar_one() <= most


@reading
def vectors_of(connection: Connection, generation: Generation, videos: Ints) -> Vectors:
    rows = connection.execute(_OF_VIDEOS, {"generation": generation.id, "videos": videos}).all()
    return _vectors(rows) if rows else Vectors.none(generation)


def _changed(generation: Generation, since: int) -> sql.Select[int]:
    return sql.select(outbox.c.video).where(outbox.c.generation == generation.id, outbox.c.revision > since)


def _new(generation: Generation, since: int, *columns: sql.ColumnElement[Any]) -> sql.Select[*tuple[Any, ...]]:
    return sql.select(*columns).where(vectors.c.video.in_(_changed(generation, since)), _IN_GENERATION)


def _vectors(rows: Sequence[Any]) -> Vectors:
    keys, videos, values = zip(*rows, strict=True)
    return Vectors(np.array(keys), np.array(videos), np.frombuffer(b"".join(values), "<f2").reshape(len(rows), -1))
