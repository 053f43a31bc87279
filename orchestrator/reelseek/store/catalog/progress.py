"""What has been done to each video, and what is pending or failed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog.database import reading, writing
from reelseek.store.catalog.schema import channels, videos, work
from reelseek.store.catalog.statements import batches, upsert
from reelseek.types import Status

TEXT = 0
"""Stands for the generation in units that extract text."""

_OUTDATED = "outdated"  # a digest that no input has


@dataclass(frozen=True)
class Unit:
    """One stage of one channel for one video, with a given model or recipe and a given input."""

    video: int
    channel: str
    generation: int
    fingerprint: str
    digest: str


@reading
def finished(connection: Connection, channel: str, keys: Iterable[int]) -> set[Unit]:
    query = sql.select(work).where(work.c.channel == channel)
    return {Unit(*row) for batch in batches(keys) for row in connection.execute(query.where(work.c.video.in_(batch)))}


@reading
def covered(connection: Connection, /, channel: str, generation: int, **wanted: str) -> set[int]:
    """The videos that have a unit in `generation`, with any `digest` or `fingerprint` that is given."""
    query = sql.select(work.c.video).filter_by(channel=channel, generation=generation, **wanted)
    return set(connection.scalars(query))


def record(connection: Connection, unit: Unit) -> None:
    upsert(connection, work, [vars(unit)])


@reading
def statuses(connection: Connection, channel: str, keys: Iterable[int]) -> dict[int, Status]:
    query = sql.select(channels.c.video, channels.c.status).where(channels.c.channel == channel)
    return {
        row.video: row.status
        for batch in batches(keys)
        for row in connection.execute(query.where(channels.c.video.in_(batch)))
    }


def outdate(connection: Connection, key: int, names: Collection[str]) -> None:
    """Make these channels due again for a video."""
    connection.execute(sql.update(work).where(work.c.video == key, work.c.channel.in_(names)).values(digest=_OUTDATED))
    states = sql.update(channels).where(channels.c.video == key, channels.c.channel.in_(names))
    connection.execute(states.values(status="pending", reason=None))


@writing
def mark(connection: Connection, channel: str, keys: Iterable[int], status: Status, reason: str | None = None) -> None:
    """A video that has been removed meanwhile is passed over."""
    for batch in batches(keys):
        present = connection.scalars(sql.select(videos.c.id).where(videos.c.id.in_(batch)))
        rows = [{"video": key, "channel": channel, "status": status, "reason": reason} for key in present]
        upsert(connection, channels, rows)
