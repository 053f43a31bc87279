"""The catalog's transactions and its migration, whichever database holds it."""

import contextlib
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, Concatenate

import sqlalchemy as sql
import xxhash
from sqlalchemy import Connection

from reelseek.errors import ReelseekError, StorageError
from reelseek.store.catalog import schema

REVISION = sql.select(schema.library.c.revision)
LOCK_WAIT_S = 120

_ALEMBIC = threading.Lock()  # it keeps the migration under way in a module's globals


class Catalog(ABC):
    """A transaction belongs to the thread that began it."""

    _begin_read: ClassVar[str]
    _begin_write: ClassVar[str]

    is_read_only = False
    folder: Path | None = None
    """Where its files are, if it has any."""

    def __init__(self, engine: sql.Engine, place: str) -> None:
        self._engine, self.place = engine, place
        self._thread = threading.local()

    @contextlib.contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view, whatever other processes commit meanwhile."""
        with self._transaction(self._begin_read) as connection:
            yield connection

    @contextlib.contextmanager
    def write(self, *, searched: bool = True) -> Iterator[Connection]:
        """All or nothing. What is `searched` makes a new revision, which empties every cache of results."""
        self.require_writable()
        with self._transaction(self._begin_write) as connection:
            connection.execute(sql.update(schema.library).values(revision=schema.library.c.revision + int(searched)))
            yield connection

    @contextlib.contextmanager
    def current(self) -> Iterator[Connection]:
        """The transaction that this thread is in, which saves beginning one, or else a new read."""
        with contextlib.nullcontext(self._enclosing) if self._enclosing else self.read() as connection:
            yield connection

    @abstractmethod
    def exclusive(self, name: str) -> contextlib.AbstractContextManager[object]:
        """A lock among all who share the catalog. It goes when its holder dies."""

    def library_id(self) -> str:
        with self.read() as connection:
            return str(connection.scalar(sql.select(schema.library.c.id)))

    def unique_id(self) -> str:
        """The library's id, or in a copy of the library another one, so that the two share nothing on a server."""
        with self.read() as connection:
            library = connection.execute(sql.select(schema.library)).one()
            home = self._home(connection)
        return str(library.id) if home == library.home else xxhash.xxh3_128_hexdigest(f"{library.id}/{home}".encode())

    def require_writable(self) -> None:
        if self.is_read_only:
            raise StorageError(f"the library at {self.place} is read-only. Copy it to a disk that you can write to.")

    def erase_log(self) -> None:  # noqa: B027  (PostgreSQL's log is its server's affair)
        """Leave no deleted row in the database's log of recent writes."""

    def damage(self) -> str | None:
        """The first fault that the database finds in its own storage, if it can look."""
        return None

    def version(self) -> str | None:
        """The last migration applied; None in a database that holds no library."""
        with self.read() as connection:
            if not sql.inspect(connection).has_table("alembic_version"):
                return None
            return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())

    def migrate(self) -> None:
        """Create the library, or bring it up to date. Any number of processes may do so at once."""
        if self.version() == schema.REVISION:
            return
        from alembic import command, config, util  # slow to import, and seldom needed

        with _ALEMBIC, self.exclusive("migrate"):
            self._prepare()
            with self._transaction(self._begin_write) as connection:
                settings = config.Config(attributes={"connection": connection, "folder": self.folder})
                settings.set_main_option("script_location", "reelseek.store.catalog:migrations")
                try:
                    command.upgrade(settings, "head")
                except util.CommandError as error:
                    raise StorageError(
                        f"the library at {self.place} is from a later Reelseek, or is another program's database. "
                        "Upgrade, or use another."
                    ) from error
                unclaimed = sql.update(schema.library).where(schema.library.c.home.is_(None))
                connection.execute(unclaimed.values(home=self._home(connection)))

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _prepare(self) -> None:
        """What must come before a migration, outside its transaction."""

    @abstractmethod
    def _home(self, connection: Connection) -> str:
        """What differs between this database and a copy of it."""

    @abstractmethod
    def failure(self, cause: BaseException) -> ReelseekError:
        """The driver's error, as the user is told it."""

    def _turn(self) -> contextlib.AbstractContextManager[object]:
        """Held by each outermost transaction."""
        return contextlib.nullcontext()

    @property
    def _enclosing(self) -> Connection | None:
        return getattr(self._thread, "connection", None)

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        enclosing = self._enclosing
        turn = contextlib.nullcontext() if enclosing else self._turn()
        with turn, self._storage_errors(), self._begun(begin) as connection:
            self._thread.connection = connection
            try:
                yield connection
                connection.commit()
            finally:
                self._thread.connection = enclosing

    def _begun(self, begin: str, *, again: bool = True) -> Connection:
        """The drivers' own BEGIN comes late, and never for reads. Ours also finds a connection that a server's restart
        has cut, on which the pool drops them all, so no ping is needed."""
        connection = self._engine.connect()
        try:
            connection.exec_driver_sql(begin)
        except BaseException as error:
            connection.close()
            if again and isinstance(error, sql.exc.DBAPIError) and error.connection_invalidated:
                return self._begun(begin, again=False)
            raise
        return connection

    @contextlib.contextmanager
    def _storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sql.exc.DatabaseError, OSError) as error:
            raise self.failure(getattr(error, "orig", None) or error) from error


type _OnConnection[**P, R] = Callable[Concatenate[Connection, P], R]
type _Transaction[**P, R] = Callable[Concatenate[Catalog | Connection, P], R]


def reading[**P, R](function: _OnConnection[P, R]) -> _Transaction[P, R]:
    """Given a catalog, the function runs in a read of its own. Given a connection, it is part of that transaction."""
    return _in_transaction(function, lambda catalog: catalog.read())


def writing[**P, R](function: _OnConnection[P, R]) -> _Transaction[P, R]:
    """As `reading`, for a write that can change what a search finds."""
    return _in_transaction(function, lambda catalog: catalog.write())


def bookkeeping[**P, R](function: _OnConnection[P, R]) -> _Transaction[P, R]:
    """As `reading`, for a write that no search can see, and that leaves cached results in place."""
    return _in_transaction(function, lambda catalog: catalog.write(searched=False))


def _in_transaction[**P, R](
    function: _OnConnection[P, R], begin: Callable[[Catalog], contextlib.AbstractContextManager[Connection]]
) -> _Transaction[P, R]:
    @functools.wraps(function)
    def run(database: Catalog | Connection, /, *arguments: P.args, **options: P.kwargs) -> R:
        if isinstance(database, Connection):
            return function(database, *arguments, **options)
        with begin(database) as connection:
            return function(connection, *arguments, **options)

    return run
