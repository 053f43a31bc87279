"""LangGraph's checkpointer, beside the catalog: in a file of the library's folder, or in its PostgreSQL database."""

import asyncio
import contextlib
import sqlite3
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from reelseek.settings import Settings
from reelseek.store.catalog import LOCK_WAIT_S, Catalog

FILE = "threads.sqlite"
type Saver = BaseCheckpointSaver[str]

_TRY_LOCK = "SELECT 1 WHERE pg_try_advisory_lock(hashtext('reelseek threads'))"


def open_saver(catalog: Catalog, settings: Settings) -> contextlib.AbstractAsyncContextManager[Saver]:
    return _in_postgres(settings) if settings.database_url else _in_sqlite(catalog, settings)


@contextlib.contextmanager
def storage_errors(catalog: Catalog) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, (sqlite3.Error, getattr(sys.modules.get("psycopg"), "Error", ()))):
            raise catalog.failure(error) from error
        raise


@contextlib.asynccontextmanager
async def _in_sqlite(catalog: Catalog, settings: Settings) -> AsyncIterator[Saver]:
    import aiosqlite
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with aiosqlite.connect(settings.library / FILE, timeout=LOCK_WAIT_S) as connection:
        saver = AsyncSqliteSaver(connection)
        await asyncio.to_thread(_set_up, catalog, saver, asyncio.get_running_loop())
        await connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON")
        yield saver


def _set_up(catalog: Catalog, saver: Any, loop: asyncio.AbstractEventLoop) -> None:
    with catalog.exclusive("threads"):  # a file cannot be switched to WAL while another process reads it
        asyncio.run_coroutine_threadsafe(saver.setup(), loop).result()


@contextlib.asynccontextmanager
async def _in_postgres(settings: Settings) -> AsyncIterator[Saver]:
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg import AsyncConnection
    from psycopg.rows import dict_row
    from psycopg_pool import AsyncConnectionPool

    from reelseek.store.postgres import connect_arguments

    assert settings.database_url
    arguments = connect_arguments(settings.database_url.get_secret_value(), settings.deadline_s)
    arguments |= {"autocommit": True, "row_factory": dict_row}
    async with await AsyncConnection[Any].connect(**arguments) as connection:
        # Polled, since setting up waits for every open statement, and so would wait for one that waits for this lock.
        while not (await connection.execute(_TRY_LOCK)).rowcount:
            await asyncio.sleep(0.05)
        await AsyncPostgresSaver(connection).setup()
    pool: Any = AsyncConnectionPool(
        kwargs=arguments,
        min_size=1,
        max_size=4,
        open=False,
        timeout=settings.deadline_s,
        reconnect_timeout=1,  # or else the pause between tries keeps doubling through an outage
        check=AsyncConnectionPool.check_connection,
    )
    async with pool:
        yield AsyncPostgresSaver(pool)
