"""Opening the catalog, bringing it up to date, and its transactions."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from filelock import FileLock
from sqlalchemy import Connection
from sqlalchemy.dialects import sqlite

from reelseek.errors import StorageError
from reelseek.store import schema

T = TypeVar("T")

FILE = "catalog.sqlite"
REVISION = sql.select(schema.library.c.revision)

_PRAGMAS = ("foreign_keys=ON", "synchronous=NORMAL", f"mmap_size={1 << 31}")
_LOCK_WAIT_S = 120
_BATCH = 5000


class Catalog:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        url = sql.URL.create("sqlite", database=str(folder / FILE))
        # The driver's own BEGIN comes late and never for reads, so transactions are begun here.
        self._engine = sql.create_engine(
            url, connect_args={"timeout": _LOCK_WAIT_S, "isolation_level": None}, max_overflow=-1, pool_use_lifo=True
        )
        sql.event.listen(self._engine, "connect", _configure)
        with self._storage_errors():
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not (folder / FILE).exists() or self._version() != schema.REVISION:
                self._migrate()

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view, whatever other processes commit meanwhile."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextlib.contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, as one new revision."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            connection.execute(sql.update(schema.library).values(revision=schema.library.c.revision + 1))
            yield connection

    def damage(self) -> str | None:
        """The first fault that the database finds in its own file."""
        with self.read() as connection:
            verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
        return None if verdict == "ok" else verdict

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._storage_errors(), self._engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextlib.contextmanager
    def _storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sql.exc.DatabaseError, OSError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", error)
            raise StorageError(
                f"the library at {self._folder} cannot be used: {cause}. "
                "Finished work is kept. Check free space and permissions, then run the command again."
            ) from error

    def _version(self) -> str | None:
        with self.read() as connection:
            if not sql.inspect(connection).has_table("alembic_version"):
                return None
            return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())

    def _migrate(self) -> None:
        from alembic import command, config, util  # slow to import, and seldom needed

        with FileLock(self._folder / "migrate.lock"):
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA page_size=16384")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self._transaction("BEGIN IMMEDIATE") as connection:
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", "reelseek.store:migrations")
                try:
                    command.upgrade(settings, "head")
                except util.CommandError as error:
                    raise StorageError(f"the library at {self._folder} is from a later Reelseek. Upgrade.") from error


def upsert(connection: Connection, table: sql.Table, rows: Sequence[Mapping[str, Any]], *, add: bool = False) -> None:
    """Insert `rows`. Where the key exists, their values replace the old ones, or with `add` are added to them."""
    if rows:
        insert = sqlite.insert(table)
        changed = [column for column in table.c if column.name in rows[0] and not column.primary_key]
        values = {c.name: c + insert.excluded[c.name] if add else insert.excluded[c.name] for c in changed}
        connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=values), rows)


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    """`values` in lists that are short enough for an IN clause."""
    listed = list(values)
    return (listed[at : at + _BATCH] for at in range(0, len(listed), _BATCH))


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
