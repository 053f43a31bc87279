"""Copying a catalog's rows into another, which may be in the other kind of database."""

import os
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.places import encoded
from reelseek.store.catalog import keywords, schema
from reelseek.store.catalog.database import REVISION
from reelseek.store.catalog.files import under
from reelseek.store.catalog.progress import TEXT
from reelseek.store.catalog.statements import is_postgres, upsert
from reelseek.store.jobs import uploads

_ROWS_AT_ONCE = 500
# The library keeps its own id and its keys. No index has been fed from the new rows, so no mark comes with them.
_REPLACED = [table for table in schema.tables.sorted_tables if table not in (schema.library, schema.keys)]


def replace_rows(source: Connection, target: Connection, moved: tuple[Path, Path] | None) -> None:
    """`moved` is a folder that the source's paths lie in, and where that folder is for the target."""
    # Generations get numbers that the target has never used, so that no index or cache takes them for its own.
    offset = _highest(target)
    for table in reversed(_REPLACED):
        target.execute(sql.delete(table))
    for table in _REPLACED:
        if table is not schema.index_marks:
            _copy_table(source, target, table, offset, moved)
    _merge_keys(source, target)
    keywords.recount_lengths(target)
    target.execute(sql.update(schema.library).values(revision=offset + _highest(source)))


def holds_anything(connection: Connection) -> bool:
    tables = (schema.videos, schema.threads, schema.jobs)
    return any(connection.execute(sql.select(table).limit(1)).first() for table in tables)


def uploads_in(connection: Connection, folder: Path | None) -> dict[Path, int | None]:
    """The files in `folder` that a job or a video has, with a video's modification time."""
    if not folder:
        return {}
    paths, jobs, folder = schema.paths, schema.jobs, folder.resolve()
    queued = connection.execute(sql.select(jobs.c.path, sql.null()).where(under(folder, jobs.c.path)))
    indexed = connection.execute(sql.select(paths.c.path, paths.c.mtime_ns).where(under(folder)))
    found = {Path(os.fsdecode(path)): mtime_ns for path, mtime_ns in (*queued, *indexed)}
    return {path: mtime_ns for path, mtime_ns in found.items() if uploads.is_upload(folder, path)}


def allow_pauses(connection: Connection) -> None:
    """For a transaction that stays open while files are copied."""
    if is_postgres(connection):
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def _copy_table(
    source: Connection, target: Connection, table: sql.Table, offset: int, moved: tuple[Path, Path] | None
) -> None:
    generation = "id" if table is schema.generations else "generation"
    rows = sql.select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    for part in source.execute(rows).mappings().partitions():
        copies = list(map(dict, part))
        for row in copies:
            if row.get(generation, TEXT) != TEXT:
                row[generation] += offset
            if moved and "path" in row:
                row["path"] = _moved(row["path"], *moved)
        target.execute(sql.insert(table), copies)
    if is_postgres(target) and table.autoincrement_column is not None:
        sequence = sql.func.pg_get_serial_sequence(table.name, "id")
        highest = sql.func.greatest(sql.func.max(table.c.id), sql.func.nextval(sequence))
        target.execute(sql.select(sql.func.setval(sequence, highest)))


def _merge_keys(source: Connection, target: Connection) -> None:
    """Restoring a backup locks no one out, and lets no revoked key back in."""
    keys = schema.keys
    own = set(target.scalars(sql.select(keys.c.digest)))
    rows: list[Any] = list(source.execute(sql.select(keys)).mappings())
    upsert(target, keys, [dict(row) for row in rows if row["is_revoked"] or row["digest"] not in own])


def _highest(connection: Connection) -> int:
    """No revision of the catalog, and no generation's number, is above it."""
    generation = connection.scalar(sql.select(sql.func.max(schema.generations.c.id)))
    return max(int(connection.execute(REVISION).scalar_one()), generation or 0)


def _moved(path: bytes, old: Path, new: Path) -> bytes:
    prefix = encoded(old) + os.fsencode(os.sep)
    return encoded(new / os.fsdecode(path.removeprefix(prefix))) if path.startswith(prefix) else path
