"""The catalog as a PostgreSQL database, which any number of replicas share."""

import contextlib
import math
import re
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import psycopg
import sqlalchemy as sql
from psycopg.conninfo import conninfo_to_dict

from reelseek.errors import InputError, ReelseekError, StorageError, UsageError
from reelseek.store.catalog.database import LOCK_WAIT_S, Catalog

TURNS = 8
"""Threads that may be in a transaction at once. More only contend for the interpreter."""

_DEEPEST = 2  # a transaction inside another
# libpq would end a password at its first @ or /, and then quote the rest of it as an unknown host.
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?!\?\w+=).)*))?@)?(?P<rest>.*)", re.I
)


class _Cursor(psycopg.Cursor[Any]):
    """As text, a vector would travel in hexadecimal, at twice the size."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.format = psycopg.pq.Format.BINARY


class PostgresCatalog(Catalog):
    _begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    # Writers take turns at the library's row, and must then see what the one before them wrote.
    _begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, url: str, *, deadline_s: float) -> None:
        self._deadline_s, self._turns = deadline_s, threading.Semaphore(TURNS)
        given = connect_arguments(url, deadline_s)
        engine = sql.create_engine(
            "postgresql+psycopg://",
            connect_args=given | {"cursor_factory": _Cursor},
            isolation_level="AUTOCOMMIT",
            # Room for every thread that has a turn to nest, so that none waits for a connection while it holds one.
            pool_size=TURNS * _DEEPEST,
            max_overflow=0,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        host = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        super().__init__(engine, f"postgresql://{host}/{given.get('dbname', '')}")

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        with self._transaction(self._begin_write) as connection:
            # The holder may be idle here for hours. TCP tells whether its machine is still there.
            for setting in ("idle_in_transaction_session_timeout = 0", "tcp_keepalives_idle = 30"):
                connection.exec_driver_sql(f"SET LOCAL {setting}")
            connection.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(f"reelseek {name}"))))
            yield

    @contextlib.contextmanager
    def write(self, *, searched: bool = True) -> Iterator[sql.Connection]:
        with super().write(searched=searched) as connection:
            # A writer whose machine vanishes would otherwise hold up all others until TCP notices.
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_S}s'")
            yield connection

    def _prepare(self) -> None:
        with self.current() as connection:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise StorageError(f"the database at {self.place} is in {encoding}. Create it with ENCODING 'UTF8'.")

    def _home(self, connection: sql.Connection) -> str:
        """A standby that takes over has the same. A restored dump, or a database made from a template, has not."""
        cluster = "SELECT system_identifier FROM pg_control_system()"
        database = "SELECT oid::bigint FROM pg_database WHERE datname = current_database()"
        return "/".join(str(connection.exec_driver_sql(query).scalar()) for query in (cluster, database))

    def failure(self, cause: BaseException) -> ReelseekError:
        if isinstance(cause, psycopg.errors.ProgramLimitExceeded):
            return InputError("its path, or a field of its metadata, is too long for PostgreSQL to index. Shorten it.")
        return StorageError(
            f"the library at {self.place} cannot be used: {str(cause).partition(chr(10))[0].rstrip('.')}. "
            "Finished work is kept. Check that PostgreSQL is running and REELSEEK_DATABASE_URL is right."
        )

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._turns.acquire(timeout=self._deadline_s):
            raise StorageError(f"the library at {self.place} is too busy to answer in time. Try again.")
        try:
            yield
        finally:
            self._turns.release()


def connect_arguments(url: str, deadline_s: float) -> dict[str, Any]:
    patience = {
        "connect_timeout": math.floor(deadline_s) or 1,
        "tcp_user_timeout": round(1000 * deadline_s),
        "keepalives_idle": 1,
        "keepalives_interval": 1,
    }
    return {"application_name": "reelseek", **patience, **parameters(url), "client_encoding": "UTF8"}


def parameters(url: str) -> dict[str, Any]:
    """libpq's parameters, from a URL whose password may or may not be percent-encoded."""
    found: dict[str, Any] = {}
    if parts := _URL.fullmatch(url.strip().strip("'\"")):
        with contextlib.suppress(psycopg.ProgrammingError, UnicodeError):
            found = {name: unquote(parts[name]) for name in ("user", "password") if parts[name]}
            found |= conninfo_to_dict(f"postgresql://{parts['rest']}")
            if re.fullmatch(r"[\d,]*", found.get("port", "")):
                return found
    raise UsageError("the database URL cannot be read. Its form is postgresql://USER:PASSWORD@HOST:5432/DATABASE.")
