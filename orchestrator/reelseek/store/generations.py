"""Which encoder made each channel's vectors."""

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.schema import generations
from reelseek.types import Encoder, Floats, Generation

_ACTIVE = sql.select(generations.c.id, generations.c.channel, generations.c.encoder).where(generations.c.active)


def active(connection: Connection) -> dict[str, Generation]:
    """The generation that answers searches, for each channel that has one."""
    return {row.channel: Generation(row.id, row.channel, Encoder(**row.encoder)) for row in connection.execute(_ACTIVE)}


def begin(connection: Connection, channel: str, encoder: Encoder, captions: Floats) -> Generation:
    """The channel's first generation, unless another process has just made one.

    The reference `captions` are kept with it, so that its baselines stay comparable whatever a later release ships.
    """
    if channel not in active(connection):
        row = {
            "channel": channel,
            "active": True,
            "encoder": vars(encoder),
            "reference": captions.astype("<f2").tobytes(),
        }
        connection.execute(sql.insert(generations), row)
    return active(connection)[channel]


def reference(connection: Connection, generation: Generation) -> Floats:
    stored = connection.execute(
        sql.select(generations.c.reference).where(generations.c.id == generation.id)
    ).scalar_one()
    return np.frombuffer(stored, "<f2").astype(np.float32).reshape(-1, generation.encoder.dimensions)
