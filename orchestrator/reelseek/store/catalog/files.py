"""Which video lies at which path."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek import places
from reelseek.core.scope import Scope
from reelseek.store.catalog.database import reading
from reelseek.store.catalog.schema import paths, signatures, videos
from reelseek.store.catalog.scoping import Condition, in_scope
from reelseek.store.catalog.statements import batches, upsert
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
class Entry:
    """What one collection has at a path."""

    file: File
    """As it was when it was last read."""
    key: int
    collection: str
    content: str
    has_signature: bool


@dataclass(frozen=True)
class Content:
    """The present version of a video."""

    digest: str
    """The hash of its bytes."""
    media: Media
    supplied: Metadata
    """Its row in a manifest."""
    edits: Edits
    files: list[File]

    @property
    def given(self) -> Edits:
        return {**self.supplied, **self.edits}


_ENTRIES = sql.select(paths, videos.c.content, signatures.c.video.is_not(None).label("has_signature")).select_from(
    paths.join(videos).outerjoin(signatures)
)


@reading
def entries(connection: Connection, scope: Scope, wanted: Iterable[Path]) -> dict[Path, list[Entry]]:
    found: dict[Path, list[Entry]] = {}
    for batch in batches(map(places.encoded, wanted)):
        for row in connection.execute(_ENTRIES.where(paths.c.path.in_(batch), in_scope(scope))):
            entry = Entry(_file(row), row.video, row.collection, row.content, row.has_signature)
            found.setdefault(entry.file.path, []).append(entry)
    return found


@reading
def held_only_outside(connection: Connection, scope: Scope, wanted: Iterable[Path]) -> set[Path]:
    """The paths that the library has, but in no collection of `scope`."""
    inside: set[Path] = set()
    outside: set[Path] = set()
    for batch in batches(map(places.encoded, wanted)):
        held = sql.select(paths, in_scope(scope).label("is_inside")).join(videos).where(paths.c.path.in_(batch))
        for row in connection.execute(held):
            (inside if row.is_inside else outside).add(_file(row).path)
    return outside - inside


@reading
def contents(connection: Connection, keys: Iterable[int]) -> dict[int, Content]:
    found: dict[int, Content] = {}
    copies = sql.select(videos, *paths.c["path", "size", "mtime_ns"]).join(paths)
    for batch in batches(keys):
        for row in connection.execute(copies.where(videos.c.id.in_(batch))):
            media = Media(row.duration_s, row.width, row.height, row.has_audio, row.tags)
            content = found.setdefault(row.id, Content(row.content, media, row.supplied, row.edits or {}, []))
            content.files.append(_file(row))
    return found


def attach(connection: Connection, key: int, file: File) -> None:
    """Record that `file` holds the video. Its paths that are gone were moved here, and are forgotten."""
    moved = [path for path in paths_of(connection, key) if places.is_gone(os.fsdecode(path))]
    connection.execute(sql.delete(paths).where(paths.c.video == key, paths.c.path.in_(moved)))
    collection = connection.scalar(sql.select(videos.c.collection).where(videos.c.id == key))
    row = vars(file) | {"path": places.encoded(file.path), "collection": collection, "video": key}
    upsert(connection, paths, [row])


def paths_of(connection: Connection, key: int) -> list[bytes]:
    return list(connection.scalars(sql.select(paths.c.path).where(paths.c.video == key)))


def under(folder: Path, path: sql.Column[bytes] = paths.c.path) -> Condition:
    """Matches the path `folder` itself, and all below it."""
    name, slash = places.encoded(folder), ord(os.sep)
    stem = name.rstrip(bytes([slash]))
    return (path == name) | ((path > stem + bytes([slash])) & (path < stem + bytes([slash + 1])))


def any_row(connection: Connection, condition: Condition) -> bool:
    return bool(connection.scalar(sql.select(sql.exists().where(condition))))


def _file(row: Any) -> File:
    return File(places.located(os.fsdecode(row.path)), row.size, row.mtime_ns)
