"""Backups. One is a folder with the catalog in SQLite, whichever database it came from, and the uploads."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.errors import StorageError, UsageError
from reelseek.store.catalog import copying
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.sqlite import FILE, SqliteCatalog
from reelseek.store.jobs import uploads

_MANIFEST = "backup.json"
_UPLOADS = "uploads"

type _CopyFile = Callable[[str, str], object]


def back_up(catalog: Catalog, scope: Scope, upload_folder: Path | None, target: Path) -> None:
    """As of one moment, whatever other processes write meanwhile. `target` appears whole, or not at all."""
    scope.require_every_video()
    with catalog.read() as connection:
        _write_backup(connection, upload_folder, target, shutil.copy2)


def restore(catalog: Catalog, scope: Scope, upload_folder: Path | None, source: Path, set_aside: Path) -> bool:
    """Make the library what the backup holds, in one transaction.

    Whatever it held before is first backed up to `set_aside`. Returns whether there was anything.
    """
    scope.require_every_video()
    scope.require_write()
    with _opened(source) as (backup, old_folder), _file_errors(source), catalog.exclusive("reindex"):
        with catalog.write() as connection:
            copying.allow_pauses(connection)
            replaced = copying.uploads_in(connection, upload_folder)
            is_in_use = copying.holds_anything(connection)
            if is_in_use:
                _write_backup(connection, upload_folder, set_aside, _link_or_copy)
            restored = copying.uploads_in(backup, old_folder)
            _restore_uploads(restored, source / _UPLOADS, upload_folder)
            moved = (old_folder, upload_folder.resolve()) if old_folder and upload_folder else None
            copying.replace_rows(backup, connection, moved)
        names = {path.parent.name for path in restored}
        for path in replaced:
            if path.parent.name not in names:
                uploads.discard(upload_folder, path)
    return is_in_use


def require_backup(source: Path) -> None:
    if not ((source / _MANIFEST).is_file() and (source / FILE).is_file()):
        raise UsageError(f"{source} is not a backup. Name a folder that `reelseek backup` wrote.")


def _write_backup(connection: Connection, upload_folder: Path | None, target: Path, copy_file: _CopyFile) -> None:
    draft = target.with_name(f".{target.name}-{uuid.uuid4().hex}")
    try:
        with _file_errors(target):
            if os.path.lexists(target) and not (target.is_dir() and not any(target.iterdir())):
                raise UsageError(f"{target} exists. Name a new or empty folder, so that no backup is written over.")
            with contextlib.closing(SqliteCatalog(draft)) as backup:
                backup.migrate()
                with backup.write() as copy:
                    copying.replace_rows(connection, copy, None)
            for folder in {path.parent for path in copying.uploads_in(connection, upload_folder)}:
                _copy_upload(folder, draft / _UPLOADS / folder.name, copy_file)
            manifest = {"uploads": str(upload_folder.resolve()) if upload_folder else None}
            (draft / _MANIFEST).write_text(json.dumps(manifest), encoding="ascii")
            for lock in draft.glob("*.lock"):
                lock.unlink()
            for path in (*draft.rglob("*"), draft):
                uploads.flush(path)
            draft.replace(target)
            uploads.flush(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_upload(folder: Path, target: Path, copy_file: _CopyFile) -> None:
    try:
        shutil.copytree(folder, target, copy_function=copy_file)
    except OSError:
        if folder.exists():  # and otherwise its video was removed while the backup ran
            raise
        shutil.rmtree(target, ignore_errors=True)


def _restore_uploads(wanted: dict[Path, int | None], kept: Path, upload_folder: Path | None) -> None:
    """`wanted` has each upload's old path, with the modification time by which the catalog knows it."""
    for path, mtime_ns in wanted.items():
        if not upload_folder:
            raise UsageError("the backup has uploads, which with PostgreSQL need a folder: set REELSEEK_UPLOADS.")
        name = path.parent.name
        if (kept / name).is_dir() and not (upload_folder / name).exists():
            with uploads.incoming(upload_folder) as folder:
                shutil.copytree(kept / name, folder, dirs_exist_ok=True)
                if mtime_ns is not None:  # the backup's disk may keep coarser times
                    os.utime(folder / path.name, ns=(mtime_ns, mtime_ns))
                uploads.keep(folder).rename(upload_folder / name)


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[tuple[Connection, Path | None]]:
    """The backup's catalog in the present format, and the folder that its uploads lay in."""
    require_backup(source)
    try:
        folder = json.loads((source / _MANIFEST).read_bytes())["uploads"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StorageError(f"the backup at {source} is damaged: {_MANIFEST} cannot be read.") from error
    with contextlib.closing(SqliteCatalog(source, read_only=True)) as backup:
        if not backup.version() or backup.damage():
            raise StorageError(f"the backup at {source} is damaged. The library is as it was.")
        backup.migrate()
        with backup.read() as connection:
            yield connection, Path(folder) if folder else None


@contextlib.contextmanager
def _file_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"the backup at {place} cannot be used: {error.strerror or error}.") from error


def _link_or_copy(source: str, target: str) -> None:
    """An upload is never written to again, so a link is as good as a copy beside it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
