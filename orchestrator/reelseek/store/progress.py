"""What has been done to each video, and what is pending or failed."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.schema import channels, work
from reelseek.store.statements import batches, upsert
from reelseek.types import Status

TEXT = 0
"""Stands for the generation in units that extract text."""


@dataclass(frozen=True)
class Unit:
    """One stage of one channel for one video, with a given model or recipe and a given input."""

    video: int
    channel: str
    generation: int
    fingerprint: str
    digest: str


def finished(connection: Connection, channel: str, keys: Iterable[int]) -> set[Unit]:
    query = sql.select(work).where(work.c.channel == channel)
    return {Unit(*row) for batch in batches(keys) for row in connection.execute(query.where(work.c.video.in_(batch)))}


def covered(connection: Connection, channel: str, generation: int, **wanted: str) -> set[int]:
    """The videos that have a unit in `generation`, with any `digest` or `fingerprint` that is given."""
    query = sql.select(work.c.video).filter_by(channel=channel, generation=generation, **wanted)
    return set(connection.scalars(query))


def record(connection: Connection, unit: Unit) -> None:
    upsert(connection, work, [vars(unit)])


def statuses(connection: Connection, channel: str, keys: Iterable[int]) -> dict[int, Status]:
    query = sql.select(channels.c.video, channels.c.status).where(channels.c.channel == channel)
    return {
        row.video: row.status
        for batch in batches(keys)
        for row in connection.execute(query.where(channels.c.video.in_(batch)))
    }


def mark(connection: Connection, channel: str, keys: Iterable[int], status: Status, reason: str | None = None) -> None:
    upsert(
        connection, channels, [{"video": key, "channel": channel, "status": status, "reason": reason} for key in keys]
    )
