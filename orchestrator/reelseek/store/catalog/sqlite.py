"""The catalog as one SQLite file in the library's folder."""

import contextlib
import functools
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock

from reelseek.errors import StorageError
from reelseek.store.catalog import schema
from reelseek.store.catalog.database import LOCK_WAIT_S, Catalog

FILE = "catalog.sqlite"

_OLD_THREADS = "threads.sqlite*"  # of formats 0002 and 0003
_PRAGMAS = ("foreign_keys=ON", "synchronous=NORMAL", "secure_delete=ON", f"mmap_size={1 << 31}")
_LOG_WAIT_MS = 500


class SqliteCatalog(Catalog):
    _begin_read, _begin_write = "BEGIN", "BEGIN IMMEDIATE"
    folder: Path

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        """A catalog that this process cannot write is read-only in any case."""
        self.folder, self._scratch = folder, contextlib.ExitStack()
        file = folder / FILE
        is_locked = file.exists() and not (os.access(folder, os.W_OK) and os.access(file, os.W_OK))
        self.is_read_only = read_only or is_locked
        super().__init__(_read_only_engine(file) if self.is_read_only else _engine(file), str(folder))
        with self._storage_errors():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        self.require_writable()
        with self._storage_errors(), FileLock(self.folder / f"{name}.lock"):
            yield

    def erase_log(self) -> None:
        """A long read, such as a backup's, puts it off until the log is next used again from its start."""
        with self._storage_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={_LOG_WAIT_MS}")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * LOCK_WAIT_S}")

    def damage(self) -> str | None:
        with self.read() as connection:
            verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
        return None if verdict == "ok" else verdict

    def version(self) -> str | None:
        # Reading a new file would hold a lock that keeps another process from switching it to WAL.
        return super().version() if (self.folder / FILE).exists() else None

    def migrate(self) -> None:
        if self.version() == schema.REVISION:
            return
        if self.is_read_only:
            self._read_migrated_copy()
            return
        super().migrate()
        for path in self.folder.glob(_OLD_THREADS):
            path.unlink(missing_ok=True)

    def close(self) -> None:
        super().close()
        self._scratch.close()

    def failure(self, cause: BaseException) -> StorageError:
        return StorageError(
            f"the library at {self.place} cannot be used: {getattr(cause, 'strerror', cause)}. "
            "Finished work is kept. Check free space and permissions, then run the command again."
        )

    def _prepare(self) -> None:
        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA page_size=16384")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def _home(self, connection: sql.Connection) -> str:
        """A file keeps its number when it is moved on its disk, or mounted elsewhere. A copy gets another."""
        return str((self.folder / FILE).stat().st_ino)

    def _read_migrated_copy(self) -> None:
        with self._storage_errors():
            scratch = Path(self._scratch.enter_context(tempfile.TemporaryDirectory(prefix="reelseek-")))
            for path in (*self.folder.glob(f"{FILE}*"), *self.folder.glob(_OLD_THREADS)):
                shutil.copyfile(path, scratch / path.name)
        with contextlib.closing(SqliteCatalog(scratch)) as copy:
            copy.place = self.place
            copy.migrate()
        self._engine = _read_only_engine(scratch / FILE)


def _engine(file: Path) -> sql.Engine:
    url = sql.URL.create("sqlite", database=str(file))
    arguments = {"timeout": LOCK_WAIT_S, "isolation_level": None}
    engine = sql.create_engine(url, connect_args=arguments, max_overflow=-1, pool_use_lifo=True)
    sql.event.listen(engine, "connect", _configure)
    return engine


def _read_only_engine(file: Path) -> sql.Engine:
    """Each transaction connects anew, since the file's owner may write to it between them."""
    engine = sql.create_engine("sqlite://", creator=functools.partial(_connect_read_only, file), poolclass=sql.NullPool)
    sql.event.listen(engine, "connect", _configure)
    return engine


def _connect_read_only(file: Path) -> sqlite3.Connection:
    # With no log beside the file, nothing has it open, and SQLite would fail for want of making one.
    has_log = file.with_name(f"{file.name}-wal").exists()
    uri = f"{file.absolute().as_uri()}?mode=ro&immutable={int(not has_log)}"
    return sqlite3.connect(uri, timeout=LOCK_WAIT_S, uri=True, isolation_level=None)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
