"""Removing videos, with everything that was made from them or quotes them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.places import canonical, is_remote, lies_within
from reelseek.store.catalog import evidence, files, keywords, schema, threads, videos
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.schema import paths
from reelseek.store.catalog.scoping import Condition, of_video_in_scope
from reelseek.store.jobs import queue, uploads

_PATHLESS = sql.select(*schema.videos.c["id", "video_id"]).where(
    ~sql.exists().where(paths.c.video == schema.videos.c.id)
)


def remove(catalog: Catalog, scope: Scope, names: Iterable[str], upload_folder: Path | None) -> list[str]:
    """Forget videos by id, file or folder, and return their paths. Only uploaded files are deleted."""
    scope.require_write()
    with catalog.write() as connection:
        conditions = [_paths_named(connection, scope, name, upload_folder) for name in names]
        removed = [path for condition in conditions for path in detach(connection, condition)]
        _drop_pathless(connection)
        queue.delete_at(connection, scope, removed)
        local = [Path(path) for path in removed if not is_remote(path)]
        kept = [path for path in local if uploads.is_upload(upload_folder, path)]
        unwanted = [path for path in kept if not files.any_row(connection, files.under(path))]
    catalog.erase_log()
    for path in unwanted:
        uploads.discard(upload_folder, path)
    return removed


def drop_replaced(catalog: Catalog) -> None:
    """Remove the videos whose every path now holds another recording."""
    with catalog.read() as connection:
        if not connection.execute(_PATHLESS.limit(1)).first():
            return
    with catalog.write() as connection:
        _drop_pathless(connection)


def detach(connection: Connection, condition: Condition) -> list[str]:
    """Forget the paths that meet `condition`, and return them."""
    gone = connection.scalars(sql.delete(paths).where(condition).returning(paths.c.path))
    return list(map(os.fsdecode, gone))


def _drop_pathless(connection: Connection) -> None:
    pathless: Sequence[tuple[int, str]] = connection.execute(_PATHLESS).all()
    for key, _ in pathless:
        evidence.forget(connection, key)
        connection.execute(sql.delete(schema.videos).where(schema.videos.c.id == key))
    threads.forget_videos(connection, [video_id for _, video_id in pathless])
    keywords.purge(connection)


def _paths_named(connection: Connection, scope: Scope, name: str, upload_folder: Path | None) -> Condition:
    place = canonical(name)
    there = files.under(place) & of_video_in_scope(scope, paths.c.video)
    # Forgetting a folder that happens to hold the library must not delete the only copy of each upload.
    if upload_folder and not lies_within(place, [upload_folder]):
        there &= ~files.under(canonical(upload_folder))
    if name and files.any_row(connection, there):
        return there
    return paths.c.video == videos.key_of(connection, scope, name)
