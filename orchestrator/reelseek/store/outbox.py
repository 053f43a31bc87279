"""How a vector index learns what changed in the catalog."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sql
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.store.schema import outbox, vectors
from reelseek.types import Generation, Ints

_CHUNK = 20_000


@dataclass(frozen=True)
class Vectors:
    keys: Ints
    videos: Ints
    values: NDArray[np.float16]


def changed_videos(connection: Connection, generation: Generation, since: int) -> Ints:
    """The videos whose vectors, as an index held them at revision `since`, no longer count."""
    return np.array(connection.scalars(_changed(generation, since)).all(), np.int64)


def count_new(connection: Connection, generation: Generation, since: int) -> int:
    return int(connection.execute(_new(generation, since, sql.func.count())).one()[0])


def new_vectors(connection: Connection, generation: Generation, since: int) -> Iterator[Vectors]:
    """The present vectors of those videos, a chunk at a time."""
    query = _new(generation, since, vectors.c.key, vectors.c.video, vectors.c.vector)
    for rows in connection.execute(query.execution_options(yield_per=_CHUNK)).partitions():
        keys, videos, values = zip(*rows, strict=True)
        yield Vectors(np.array(keys), np.array(videos), np.frombuffer(b"".join(values), "<f2").reshape(len(rows), -1))


def _changed(generation: Generation, since: int) -> sql.Select[int]:
    return sql.select(outbox.c.video).where(outbox.c.generation == generation.id, outbox.c.revision > since)


def _new(generation: Generation, since: int, *columns: sql.ColumnElement[Any]) -> sql.Select[*tuple[Any, ...]]:
    # Adding 0 keeps SQLite from walking the whole generation by its primary key, when only a few videos changed.
    return sql.select(*columns).where(
        vectors.c.video.in_(_changed(generation, since)), vectors.c.generation + 0 == generation.id
    )
