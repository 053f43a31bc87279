"""The catalog's transactions and its migration, whichever database holds it."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.errors import ReelseekError, StorageError
from reelseek.store import schema

REVISION = sql.select(schema.library.c.revision)
LOCK_WAIT_S = 120

_ALEMBIC = threading.Lock()  # it keeps the migration under way in a module's globals


class Catalog(ABC):
    """A transaction belongs to the thread that began it."""

    _begin_read: ClassVar[str]
    _begin_write: ClassVar[str]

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
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", "reelseek.store:migrations")
                try:
                    command.upgrade(settings, "head")
                except util.CommandError as error:
                    raise StorageError(
                        f"the library at {self.place} is from a later Reelseek, or is another program's database. "
                        "Upgrade, or use another."
                    ) from error

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _prepare(self) -> None:
        """What must come before a migration, outside its transaction."""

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
