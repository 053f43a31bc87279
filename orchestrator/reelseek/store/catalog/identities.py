"""A video is an identity, and its bytes are a version of it. Its id is given at first sight and never changes."""

import os
import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

import sqlalchemy as sql
import xxhash
from sqlalchemy import Connection

from reelseek import places
from reelseek.core.scope import Scope
from reelseek.store.catalog import evidence, files, progress
from reelseek.store.catalog.database import bookkeeping, reading, writing
from reelseek.store.catalog.files import File
from reelseek.store.catalog.schema import paths, signatures, videos
from reelseek.store.catalog.scoping import in_scope
from reelseek.store.catalog.statements import upsert
from reelseek.types import DEFAULT_COLLECTION, Media, Signature


@dataclass(frozen=True)
class Version:
    """What a file holds now."""

    file: File
    content: str
    """The hash of its bytes."""
    media: Media
    signature: Signature


@reading
def with_content(connection: Connection, collection: str, content: str) -> int | None:
    """The video of the collection whose present version has these bytes."""
    twins = sql.select(videos.c.id).where(videos.c.content == content, videos.c.collection == collection)
    key: int | None = connection.scalar(twins.order_by(videos.c.id).limit(1))
    return key


@reading
def moved_to(connection: Connection, scope: Scope, file: File, content: str) -> int | None:
    """The video with these bytes whose file has gone. Of several, the one whose path ended most like the new one."""
    twins = sql.select(paths.c.video, paths.c.path).join(videos).where(videos.c.content == content, in_scope(scope))
    gone = [row for row in connection.execute(twins) if places.is_gone(os.fsdecode(row.path))]
    likeliest = max(gone, key=lambda row: _alike_from_end(Path(os.fsdecode(row.path)), file.path), default=None)
    return likeliest.video if likeliest else None


@reading
def signature_of(connection: Connection, key: int) -> Signature | None:
    """None for a video that has not been read since its library was in format 0003."""
    stored = connection.scalar(sql.select(signatures.c.signature).where(signatures.c.video == key))
    return Signature(**stored) if stored else None


@bookkeeping
def sign(connection: Connection, key: int, signature: Signature) -> None:
    if files.any_row(connection, videos.c.id == key):
        upsert(connection, signatures, [{"video": key, "signature": asdict(signature)}])


@writing
def add_copy(connection: Connection, key: int, file: File) -> None:
    if files.any_row(connection, videos.c.id == key):
        files.attach(connection, key, file)


@writing
def add(connection: Connection, collection: str, version: Version, *, edits_of: int | None = None) -> tuple[int, bool]:
    """The video's key, and whether it is new: another process may have just added the same bytes."""
    twin = with_content(connection, collection, version.content)
    key = twin or insert(connection, collection, version.content, version.media)
    files.attach(connection, key, version.file)
    sign(connection, key, version.signature)
    if edits_of and not twin and (parent := files.contents(connection, [edits_of]).get(edits_of)):
        inherited = {"supplied": parent.supplied, "edits": parent.edits}
        connection.execute(sql.update(videos).where(videos.c.id == key).values(inherited))
    return key, twin is None


@writing
def update(
    connection: Connection, key: int, version: Version, *, outdated: Collection[str], emptied: Collection[str]
) -> None:
    """Give the video new bytes. What the `outdated` channels have stays searchable until they have run again."""
    values = asdict(version.media) | {"content": version.content}
    if not connection.execute(sql.update(videos).where(videos.c.id == key).values(values)).rowcount:
        return
    files.attach(connection, key, version.file)
    sign(connection, key, version.signature)
    progress.outdate(connection, key, outdated)
    for channel in emptied:
        evidence.drop_segments(connection, key, channel)


def insert(connection: Connection, collection: str, content: str, media: Media) -> int:
    row = asdict(media) | {"collection": collection, "content": content, "supplied": {}, "metadata": {}}
    row["video_id"] = _new_id(connection, collection, content)
    key: int = connection.execute(sql.insert(videos).returning(videos.c.id), row).scalar_one()
    return key


def _alike_from_end(first: Path, second: Path) -> list[bool]:
    return [a == b for a, b in zip(reversed(first.parts), reversed(second.parts), strict=False)]


def _new_id(connection: Connection, collection: str, content: str) -> str:
    """Made from the first bytes, so that two libraries of the same files agree, unless those are another's first."""
    is_default = collection == DEFAULT_COLLECTION
    video_id = content if is_default else xxhash.xxh3_128_hexdigest(f"{collection}/{content}".encode())
    return uuid.uuid4().hex if files.any_row(connection, videos.c.video_id == video_id) else video_id
