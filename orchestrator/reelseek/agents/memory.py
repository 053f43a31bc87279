"""Where a thread's latest turns wait for the next one."""

import threading

from cachetools import LRUCache

from reelseek.core.scope import Scope
from reelseek.errors import NotFoundError
from reelseek.replies import Context, Turn
from reelseek.store.catalog import threads
from reelseek.store.catalog.database import Catalog

_RECENT_TURNS = 4
_MOST_PASSING_THREADS = 1000


class StoredThreads:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def latest(self, scope: Scope, thread_id: str) -> tuple[list[Turn], Context]:
        return threads.latest(self._catalog, scope, thread_id, _RECENT_TURNS)

    def append(self, scope: Scope, turn: Turn, context: Context) -> None:
        threads.append(self._catalog, scope, turn, context)


class PassingThreads:
    """Those of a read-only library, which last while it is open."""

    def __init__(self) -> None:
        self._threads = LRUCache[tuple[str, str], tuple[list[Turn], Context]](_MOST_PASSING_THREADS)
        self._lock = threading.Lock()

    def latest(self, scope: Scope, thread_id: str) -> tuple[list[Turn], Context]:
        with self._lock:
            kept = self._threads.get((scope.caller, thread_id))
        if kept is None:
            raise NotFoundError(
                f"thread {thread_id} is not known: a read-only library keeps its threads only while it is open."
            )
        return kept

    def append(self, scope: Scope, turn: Turn, context: Context) -> None:
        name = (scope.caller, turn.reply.thread_id)
        with self._lock:
            earlier, _ = self._threads.get(name, ([], context))
            self._threads[name] = ([*earlier, turn][-_RECENT_TURNS:], context)
