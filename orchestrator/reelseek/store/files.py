"""Which content lies at which path."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek import places
from reelseek.store import evidence
from reelseek.store.schema import paths, videos
from reelseek.store.statements import batches, upsert
from reelseek.types import Edits, Media, Metadata


@dataclass(frozen=True)
class File:
    """A path, and the size and modification time that stand in for its content."""

    path: Path
    size: int
    mtime_ns: int

    @classmethod
    def at(cls, path: Path) -> File:
        return cls(path, *places.status(path))

    @classmethod
    def now(cls, path: Path) -> File | None:
        try:
            return cls.at(path)
        except OSError:
            return None

    def is_intact(self) -> bool:
        return File.now(self.path) == self


@dataclass(frozen=True)
class Content:
    media: Media
    supplied: Metadata
    """Its row in a manifest."""
    edits: Edits
    files: list[File]

    @property
    def given(self) -> Edits:
        return {**self.supplied, **self.edits}


def known(connection: Connection, wanted: Iterable[Path]) -> dict[File, int]:
    """The video that each path held when it was last read."""
    return {
        _file(row): row.video
        for batch in batches(map(places.encoded, wanted))
        for row in connection.execute(sql.select(paths).where(paths.c.path.in_(batch)))
    }


def contents(connection: Connection, keys: Iterable[int]) -> dict[int, Content]:
    found: dict[int, Content] = {}
    for batch in batches(keys):
        for row in connection.execute(sql.select(videos, paths).join(paths).where(videos.c.id.in_(batch))):
            media = Media(row.duration_s, row.width, row.height, row.has_audio, row.tags)
            found.setdefault(row.id, Content(media, row.supplied, row.edits or {}, [])).files.append(_file(row))
    return found


def key_of(connection: Connection, video_id: str) -> int | None:
    key: int | None = connection.scalar(sql.select(videos.c.id).where(videos.c.video_id == video_id))
    return key


def add(connection: Connection, video_id: str, media: Media) -> int:
    row = asdict(media) | {"video_id": video_id, "supplied": {}, "metadata": {}}
    key: int = connection.execute(sql.insert(videos).returning(videos.c.id), row).scalar_one()
    return key


def attach(connection: Connection, key: int, file: File) -> None:
    """Record that `file` holds the video. Its paths that are gone were moved here, and are forgotten."""
    old = connection.scalars(sql.select(paths.c.path).where(paths.c.video == key))
    connection.execute(sql.delete(paths).where(paths.c.path.in_([p for p in old if places.is_gone(os.fsdecode(p))])))
    upsert(connection, paths, [vars(file) | {"path": places.encoded(file.path), "video": key}])


def supply(connection: Connection, key: int, metadata: Metadata) -> None:
    connection.execute(sql.update(videos).where(videos.c.id == key).values(supplied=metadata))


def edit(connection: Connection, key: int, edits: Edits) -> None:
    if content := contents(connection, [key]).get(key):
        connection.execute(sql.update(videos).where(videos.c.id == key).values(edits={**content.edits, **edits}))


def under(folder: Path, path: sql.Column[bytes] = paths.c.path) -> sql.ColumnElement[bool]:
    """Matches the path `folder` itself, and all below it."""
    name, slash = places.encoded(folder), ord(os.sep)
    stem = name.rstrip(bytes([slash]))
    return (path == name) | ((path > stem + bytes([slash])) & (path < stem + bytes([slash + 1])))


def of_video(key: int) -> sql.ColumnElement[bool]:
    return paths.c.video == key


def any_path(connection: Connection, condition: sql.ColumnElement[bool]) -> bool:
    return bool(connection.scalar(sql.select(sql.exists().where(condition))))


def detach(connection: Connection, condition: sql.ColumnElement[bool]) -> list[str]:
    """Forget the paths that meet `condition`, and return them."""
    gone = connection.scalars(sql.delete(paths).where(condition).returning(paths.c.path))
    return list(map(os.fsdecode, gone))


def pathless(connection: Connection) -> Sequence[int]:
    return connection.scalars(sql.select(videos.c.id).where(~sql.exists().where(paths.c.video == videos.c.id))).all()


def drop_pathless(connection: Connection) -> None:
    """Remove each video that no path holds any longer, with everything derived from it."""
    for key in pathless(connection):
        evidence.forget(connection, key)
        connection.execute(sql.delete(videos).where(videos.c.id == key))


def _file(row: sql.Row[*tuple[object, ...]]) -> File:
    return File(places.located(os.fsdecode(row.path)), row.size, row.mtime_ns)
