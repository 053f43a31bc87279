"""Which encoder made each channel's vectors."""

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog.database import REVISION, reading, writing
from reelseek.store.catalog.schema import generations, recipes, vectors, work
from reelseek.types import Encoder, Floats, Generation, Medium, Reference

_FIRST_KEY = sql.select(sql.func.min(vectors.c.key)).where(vectors.c.generation == generations.c.id).scalar_subquery()
_ALL = sql.select(*generations.c["id", "channel", "encoder", "noise"], _FIRST_KEY.is_(None)).order_by(generations.c.id)
_ACTIVE = _ALL.where(generations.c.active)
_IDLE = _ALL.where(~generations.c.active)


@reading
def active(connection: Connection) -> dict[str, Generation]:
    """The generation that answers searches, for each channel that has one."""
    return {generation.channel: generation for generation in _read(connection, _ACTIVE)}


@reading
def encoder_of(connection: Connection, medium: Medium) -> Encoder | None:
    """The one that the library already uses for it."""
    return next((one.encoder for one in active(connection).values() if one.encoder.medium == medium), None)


@reading
def idle(connection: Connection) -> list[Generation]:
    return _read(connection, _IDLE)


@reading
def being_built(connection: Connection) -> list[Generation]:
    return _read(connection, _IDLE.where(generations.c.retired.is_(None)))


@reading
def last_replaced(connection: Connection) -> list[Generation]:
    """Those that the latest switch, of the switches that still stand, took out of use."""
    latest = connection.scalar(sql.select(sql.func.max(generations.c.retired)))
    return _read(connection, _IDLE.where(generations.c.retired == latest)) if latest else []


@writing
def begin(connection: Connection, channel: str, encoder: Encoder, reference: Reference) -> Generation:
    """The channel's first generation, unless another process has just made one."""
    if channel not in active(connection):
        _add(connection, channel, encoder, reference, is_active=True)
    return active(connection)[channel]


@reading
def unfinished(connection: Connection, channel: str, encoder: Encoder) -> Generation | None:
    """One for `encoder` that was interrupted or rolled back, and can be taken up again."""
    found = _read(connection, _IDLE.where(sql.func.coalesce(generations.c.retired, 0) == 0))
    return next((one for one in reversed(found) if (one.channel, one.encoder) == (channel, encoder)), None)


def begin_next(connection: Connection, channel: str, encoder: Encoder, reference: Reference) -> Generation:
    if old := unfinished(connection, channel, encoder):
        connection.execute(sql.update(generations).where(generations.c.id == old.id).values(retired=None))
        return old
    _add(connection, channel, encoder, reference, is_active=False)
    return idle(connection)[-1]


def switch(connection: Connection, to: Generation, *, back: bool) -> None:
    own, retired = generations.c.channel == to.channel, 0 if back else connection.scalar(REVISION)
    connection.execute(sql.update(generations).where(own, generations.c.active).values(active=False, retired=retired))
    connection.execute(sql.update(generations).where(generations.c.id == to.id).values(active=True, retired=None))


@writing
def rename_model(connection: Connection, generation: Generation, model: str) -> None:
    """The same weights are now found under another name."""
    encoder = vars(generation.encoder) | {"model": model}
    connection.execute(sql.update(generations).where(generations.c.id == generation.id).values(encoder=encoder))


@writing
def drop(connection: Connection, generation: Generation) -> None:
    for table in (work, recipes):
        connection.execute(sql.delete(table).where(table.c.generation == generation.id))
    connection.execute(sql.delete(generations).where(generations.c.id == generation.id))


@reading
def captions(connection: Connection, generation: Generation) -> Floats:
    query = sql.select(generations.c.captions).where(generations.c.id == generation.id)
    return np.frombuffer(connection.execute(query).scalar_one(), "<f4").reshape(-1, generation.encoder.dimensions)


def _add(connection: Connection, channel: str, encoder: Encoder, reference: Reference, *, is_active: bool) -> None:
    """The reference is kept with it, so that its scores stay comparable whatever a later release ships."""
    arrays = {name: values.astype("<f4").tobytes() for name, values in vars(reference).items()}
    row = {"channel": channel, "active": is_active, "encoder": vars(encoder), **arrays}
    connection.execute(sql.insert(generations), row)


def _read(connection: Connection, query: sql.Executable) -> list[Generation]:
    return [
        Generation(key, channel, Encoder(**encoder), np.frombuffer(noise, "<f4"), is_empty)
        for key, channel, encoder, noise, is_empty in connection.execute(query)
    ]
