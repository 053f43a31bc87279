"""Queries to vectors: from a bounded cache, or else from the engine."""

import hashlib
import threading
from concurrent.futures import Future
from typing import cast

from cachetools import LRUCache

from reelseek.core.scope import Scope
from reelseek.engine.protocol import Engine, QueryEngine, require
from reelseek.errors import ModelError
from reelseek.media.pictures import image_picture
from reelseek.types import Encoder, Floats, Pixels


class QueryVectors:
    def __init__(self, engine: Engine, capacity: int) -> None:
        self._engine = engine
        self.starts_queries = issubclass(type(engine), QueryEngine)
        self._cache: LRUCache[tuple[str, Encoder, str | bytes], Future[Floats]] = LRUCache(capacity)
        self._lock = threading.Lock()

    def start(self, scope: Scope, encoder: Encoder, query: str | bytes) -> tuple[Future[Floats], bool]:
        """The vector of a text or of an image file, and whether it was in the cache.

        Each caller has its own, since a quick reply would tell one what another has asked.
        """
        key = scope.caller, encoder, query if isinstance(query, str) else hashlib.sha256(query).digest()
        with self._lock:
            if known := self._cache.get(key):
                return known, True

        def keep(done: Future[Floats]) -> None:
            if self._cache.maxsize and not done.cancelled() and not done.exception():
                with self._lock:
                    self._cache[key] = _finished(done.result())  # `done` holds on to its callbacks, and their search

        future = self.fresh(encoder, query if isinstance(query, str) else image_picture(query, encoder))
        future.add_done_callback(keep)
        return future, False

    def fresh(self, encoder: Encoder, query: str | Pixels) -> Future[Floats]:
        """From the engine. One that cannot start a query runs it here and now."""
        if self.starts_queries:
            return cast(QueryEngine, self._engine).start_query(encoder, query)
        try:
            require(self._engine, encoder)
            if isinstance(query, str):
                return _finished(self._engine.embed_query(encoder.model, query))
            return _finished(self._engine.embed_images(encoder.model, query[None])[0])
        except ModelError as error:
            failed: Future[Floats] = Future()
            failed.set_exception(error)
            return failed


def _finished(vector: Floats) -> Future[Floats]:
    future: Future[Floats] = Future()
    future.set_result(vector)
    return future
