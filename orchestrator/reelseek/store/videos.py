"""Videos as users see them, and the filters that choose among them."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.places import encoded, located
from reelseek.store.files import under
from reelseek.store.schema import attributes, channels, lines, paths, videos
from reelseek.store.statements import among, batches, page
from reelseek.text import fold, tidy
from reelseek.types import Filter, Ints, Line, Metadata, Page, Video

_LONGEST_VALUE = 500
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")
_VIDEOS = (
    sql.select(videos, paths.c.path).join(paths).where(among(videos.c.id, "keys")).order_by(videos.c.id, paths.c.path)
)
_CHANNELS = sql.select(channels).where(among(channels.c.video, "keys")).order_by(channels.c.channel)


def by_key(connection: Connection, keys: Iterable[int]) -> dict[int, Video]:
    found: dict[int, Video] = {}
    for batch in batches(keys):
        states = _grouped(connection.execute(_CHANNELS, {"keys": batch}), "video")
        for key, copies in _grouped(connection.execute(_VIDEOS, {"keys": batch}), "id").items():
            row, names = copies[0], [os.fsdecode(copy.path) for copy in copies]
            path = next((name for name in names if len(names) > 1 and os.access(name, os.F_OK)), names[0])
            languages = [state.language for state in states.get(key, ()) if state.language]
            found[key] = Video(
                video_id=row.video_id,
                path=path,
                title=str(row.metadata.get("title") or row.tags.get("title") or tidy(Path(path).stem)),
                duration_s=row.duration_s,
                width=row.width,
                height=row.height,
                channels={state.channel: state.status for state in states.get(key, ())},
                language=languages[-1] if languages else None,
                metadata=row.metadata,
                paths=names,
                errors={state.channel: state.reason for state in states.get(key, ()) if state.reason},
            )
    return found


def by_id(connection: Connection, video_ids: Sequence[str]) -> list[Video]:
    """Those that the library has, in the order given."""
    keys = connection.scalars(sql.select(videos.c.id).where(videos.c.video_id.in_(video_ids))).all()
    return sorted(by_key(connection, keys).values(), key=lambda video: video_ids.index(video.video_id))


def listed(
    connection: Connection,
    limit: int | None = None,
    cursor: str | None = None,
    *,
    newest: bool = False,
    failed: bool = False,
) -> Page:
    query = sql.select(videos.c.id)
    if failed:
        query = query.where(videos.c.id.in_(sql.select(channels.c.video).where(channels.c.status == "failed")))
    rows, after = page(connection, query, limit, cursor, newest=newest)
    found = by_key(connection, [row.id for row in rows])
    return Page([found[row.id] for row in rows if row.id in found], after)


def named(connection: Connection, name: str, path: Path) -> Sequence[int]:
    """The video at `path`, or else those whose id starts with `name`."""
    at_path = connection.scalars(sql.select(paths.c.video).where(paths.c.path == encoded(path))).all()
    if at_path or len(name) < 6 or not (name.isascii() and name.isalnum()):
        return at_path
    starts_so = (videos.c.video_id >= name) & (videos.c.video_id <= f"{name}g")
    return connection.scalars(sql.select(videos.c.id).where(starts_so)).all()


def transcript(connection: Connection, key: int, channel: str) -> list[Line]:
    query = sql.select(*lines.c["start_s", "end_s", "text"]).where(lines.c.video == key, lines.c.channel == channel)
    return [Line(*row) for row in connection.execute(query.order_by(lines.c.id))]


def set_metadata(connection: Connection, key: int, metadata: Metadata) -> None:
    connection.execute(sql.update(videos).where(videos.c.id == key).values(metadata=metadata))
    connection.execute(sql.delete(attributes).where(attributes.c.video == key))
    rows = [{"video": key, "name": fold(name), "value": text} for name in metadata for text in _folded(metadata[name])]
    if rows:
        connection.execute(sql.insert(attributes), rows)


def matching(connection: Connection, wanted: Filter, video_ids: Sequence[str] | None) -> Ints | None:
    """The videos that a search may return; None for all. `wanted.folders` must be canonical paths."""
    conditions: list[sql.ColumnElement[bool]] = []

    def has(table: sql.Table, *where: sql.ColumnElement[bool]) -> None:
        conditions.append(videos.c.id.in_(sql.select(table.c.video).where(*where)))

    if wanted.folders:
        has(paths, sql.or_(*(under(located(folder)) for folder in wanted.folders)))
    if wanted.language:
        has(channels, channels.c.language == wanted.language)
    if wanted.min_duration_s is not None:
        conditions.append(videos.c.duration_s >= wanted.min_duration_s)
    if wanted.max_duration_s is not None:
        conditions.append(videos.c.duration_s <= wanted.max_duration_s)
    for name, value in wanted.metadata.items():
        has(attributes, attributes.c.name == fold(name), attributes.c.value.in_(_folded(value)))
    query = sql.select(videos.c.id).where(*conditions)
    if video_ids is None:
        return np.array(connection.scalars(query).all(), np.int64) if conditions else None
    parts = (query.where(videos.c.video_id.in_(batch)) for batch in batches(set(map(tidy, video_ids))))
    return np.array([key for part in parts for key in connection.scalars(part)], np.int64)


def _folded(value: str | float | Sequence[str | float]) -> list[str]:
    """Values as they are compared, so that 2024, 2024.0 and "2024" are one."""
    values = [value] if isinstance(value, str | int | float) else value
    return [_WHOLE_NUMBER.sub(r"\1", fold(str(item)))[:_LONGEST_VALUE] for item in values]


def _grouped(
    rows: Iterable[sql.Row[*tuple[object, ...]]], column: str
) -> dict[int, list[sql.Row[*tuple[object, ...]]]]:
    groups: dict[int, list[sql.Row[*tuple[object, ...]]]] = {}
    for row in rows:
        groups.setdefault(getattr(row, column), []).append(row)
    return groups
