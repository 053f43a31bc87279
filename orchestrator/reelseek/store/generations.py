"""Which encoder made each channel's vectors."""

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.schema import generations, vectors
from reelseek.types import Encoder, Floats, Generation, Reference

_EMPTY = (
    sql.select(sql.func.min(vectors.c.key)).where(vectors.c.generation == generations.c.id).scalar_subquery().is_(None)
)
_ACTIVE: sql.Executable = sql.select(*generations.c["id", "channel", "encoder", "noise"], _EMPTY).where(
    generations.c.active
)


def active(connection: Connection) -> dict[str, Generation]:
    """The generation that answers searches, for each channel that has one."""
    return {
        channel: Generation(key, channel, Encoder(**encoder), np.frombuffer(noise, "<f4"), is_empty)
        for key, channel, encoder, noise, is_empty in connection.execute(_ACTIVE)
    }


def begin(connection: Connection, channel: str, encoder: Encoder, reference: Reference) -> Generation:
    """The channel's first generation, unless another process has just made one.

    The reference is kept with it, so that its scores stay comparable whatever a later release ships.
    """
    if channel not in active(connection):
        arrays = {name: values.astype("<f4").tobytes() for name, values in vars(reference).items()}
        connection.execute(
            sql.insert(generations), {"channel": channel, "active": True, "encoder": vars(encoder), **arrays}
        )
    return active(connection)[channel]


def captions(connection: Connection, generation: Generation) -> Floats:
    query = sql.select(generations.c.captions).where(generations.c.id == generation.id)
    return np.frombuffer(connection.execute(query).scalar_one(), "<f4").reshape(-1, generation.encoder.dimensions)
