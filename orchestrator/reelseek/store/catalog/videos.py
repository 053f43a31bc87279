"""Videos as users see them, and the filters that choose among them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.errors import NotFoundError
from reelseek.places import canonical, encoded, located
from reelseek.store.catalog import files, metadata
from reelseek.store.catalog.database import reading
from reelseek.store.catalog.schema import attributes, channels, lines, paths, videos
from reelseek.store.catalog.scoping import Condition, in_scope
from reelseek.store.catalog.statements import among, batches, page
from reelseek.text import fold, tidy
from reelseek.types import Filter, Ints, Line, Page, Video

_SHORTEST_PREFIX = 6
_VIDEOS = (
    sql.select(videos, paths.c.path).join(paths).where(among(videos.c.id, "keys")).order_by(videos.c.id, paths.c.path)
)
_CHANNELS = sql.select(channels).where(among(channels.c.video, "keys")).order_by(channels.c.channel)


@reading
def key_of(connection: Connection, scope: Scope, name: str) -> int:
    """The one video at the path `name`, or else the one whose id starts with it."""
    keys = _named(connection, scope, name)
    if len(keys) != 1:
        count = len(keys) or "no"
        raise NotFoundError(f"{count} videos in the library match {name!r}. `reelseek list` shows them all.")
    return keys[0]


@reading
def get(connection: Connection, scope: Scope, name: str) -> Video:
    key = key_of(connection, scope, name)
    return by_key(connection, [key])[key]


@reading
def with_files(connection: Connection, scope: Scope, name: str) -> tuple[Video, files.Content]:
    key = key_of(connection, scope, name)
    return by_key(connection, [key])[key], files.contents(connection, [key])[key]


@reading
def transcript(connection: Connection, scope: Scope, name: str, *, english: bool) -> list[Line]:
    key = key_of(connection, scope, name)
    said = lines_of(connection, key, "speech")
    if not (english and said):
        return said
    video = by_key(connection, [key])[key]
    if video.language == "en":
        return said
    if video.channels.get("translation") != "done":
        raise NotFoundError(f"{video.title} has not been translated. Index it with the translation channel.")
    return lines_of(connection, key, "translation")


@reading
def by_key(connection: Connection, keys: Iterable[int]) -> dict[int, Video]:
    found: dict[int, Video] = {}
    for batch in batches(keys):
        states = _grouped(connection.execute(_CHANNELS, {"keys": batch}), "video")
        for key, copies in _grouped(connection.execute(_VIDEOS, {"keys": batch}), "id").items():
            found[key] = _video(copies, states.get(key, []))
    return found


@reading
def by_id(connection: Connection, scope: Scope, video_ids: Sequence[str]) -> list[Video]:
    """Those that the scope has, in the order given."""
    keys = connection.scalars(sql.select(videos.c.id).where(in_scope(scope.narrowed(video_ids=video_ids)))).all()
    return sorted(by_key(connection, keys).values(), key=lambda video: video_ids.index(video.video_id))


@reading
def listed(
    connection: Connection,
    scope: Scope,
    limit: int | None = None,
    cursor: str | None = None,
    *,
    newest: bool = False,
    failed: bool = False,
) -> Page:
    query = sql.select(videos.c.id).where(in_scope(scope))
    if failed:
        query = query.where(_has(channels, channels.c.status == "failed"))
    rows, after = page(connection, query, limit, cursor, newest=newest)
    found = by_key(connection, [row.id for row in rows])
    return Page([found[row.id] for row in rows if row.id in found], after)


@reading
def channels_in(connection: Connection, scope: Scope, names: Iterable[str]) -> list[str]:
    """Those of the channels that some video of the scope has been through."""
    done = sql.select(channels.c.video).join(videos).where(in_scope(scope)).limit(1)
    return [name for name in names if connection.scalar(done.where(channels.c.channel == name))]


def lines_of(connection: Connection, key: int, channel: str) -> list[Line]:
    query = sql.select(*lines.c["start_s", "end_s", "text"]).where(lines.c.video == key, lines.c.channel == channel)
    return [Line(*row) for row in connection.execute(query.order_by(lines.c.id))]


def matching(connection: Connection, scope: Scope, wanted: Filter) -> Ints | None:
    """The keys of the videos that a search may return; None if that is the whole library.

    `wanted.folders` must be canonical paths.
    """
    scope = scope.narrowed(collections=wanted.collections)
    conditions = _conditions(wanted)
    if scope.holds_every_video and not conditions:
        return None
    return np.array(connection.scalars(sql.select(videos.c.id).where(in_scope(scope), *conditions)).all(), np.int64)


def _conditions(wanted: Filter) -> list[Condition]:
    conditions: list[Condition] = []
    if wanted.folders is not None:
        in_folders = (files.under(located(folder)) for folder in wanted.folders)
        conditions.append(_has(paths, sql.or_(sql.false(), *in_folders)))
    if wanted.language is not None:
        conditions.append(videos.c.language == wanted.language)
    if wanted.min_duration_s is not None:
        conditions.append(videos.c.duration_s >= wanted.min_duration_s)
    if wanted.max_duration_s is not None:
        conditions.append(videos.c.duration_s <= wanted.max_duration_s)
    for name, value in wanted.metadata.items():
        has_value = attributes.c.value.in_(metadata.folded(value))
        conditions.append(_has(attributes, attributes.c.name == fold(name), has_value))
    return conditions


def _has(table: sql.Table, *conditions: Condition) -> Condition:
    return videos.c.id.in_(sql.select(table.c.video).where(*conditions))


def _named(connection: Connection, scope: Scope, name: str) -> Sequence[int]:
    visible = sql.select(videos.c.id).where(in_scope(scope))
    at_path = connection.scalars(visible.join(paths).where(paths.c.path == encoded(canonical(name)))).all()
    may_be_id = len(name) >= _SHORTEST_PREFIX and name.isascii() and name.isalnum()
    if at_path or not may_be_id:
        return at_path
    return connection.scalars(visible.where(videos.c.video_id >= name, videos.c.video_id <= f"{name}g")).all()


def _video(copies: Sequence[Any], states: Sequence[Any]) -> Video:
    row = copies[0]
    names = [os.fsdecode(copy.path) for copy in copies]
    path = next((name for name in names if len(names) > 1 and os.access(name, os.F_OK)), names[0])
    return Video(
        video_id=row.video_id,
        path=path,
        title=str(row.metadata.get("title") or row.tags.get("title") or tidy(Path(path).stem)),
        duration_s=row.duration_s,
        width=row.width,
        height=row.height,
        channels={state.channel: state.status for state in states},
        language=row.language,
        metadata=row.metadata,
        paths=names,
        errors={state.channel: state.reason for state in states if state.reason},
        collection=row.collection,
    )


def _grouped(rows: Iterable[Any], column: str) -> dict[int, list[Any]]:
    groups: dict[int, list[Any]] = {}
    for row in rows:
        groups.setdefault(getattr(row, column), []).append(row)
    return groups
