"""The catalog as one SQLite file in the library's folder."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sql
from filelock import FileLock

from reelseek.errors import StorageError
from reelseek.store.catalog import LOCK_WAIT_S, Catalog

FILE = "catalog.sqlite"

_PRAGMAS = ("foreign_keys=ON", "synchronous=NORMAL", "secure_delete=ON", f"mmap_size={1 << 31}")


class SqliteCatalog(Catalog):
    _begin_read, _begin_write = "BEGIN", "BEGIN IMMEDIATE"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        url = sql.URL.create("sqlite", database=str(folder / FILE))
        engine = sql.create_engine(
            url, connect_args={"timeout": LOCK_WAIT_S, "isolation_level": None}, max_overflow=-1, pool_use_lifo=True
        )
        sql.event.listen(engine, "connect", _configure)
        super().__init__(engine, str(folder))
        with self._storage_errors():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        with self._storage_errors(), FileLock(self._folder / f"{name}.lock"):
            yield

    def damage(self) -> str | None:
        with self.read() as connection:
            verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
        return None if verdict == "ok" else verdict

    def version(self) -> str | None:
        # Reading a new file would hold a lock that keeps another process from switching it to WAL.
        return super().version() if (self._folder / FILE).exists() else None

    def _prepare(self) -> None:
        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA page_size=16384")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def failure(self, cause: BaseException) -> StorageError:
        return StorageError(
            f"the library at {self.place} cannot be used: {getattr(cause, 'strerror', cause)}. "
            "Finished work is kept. Check free space and permissions, then run the command again."
        )


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
