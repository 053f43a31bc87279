"""Making batches: of passages that are at hand, and of queries as they arrive."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import Empty, SimpleQueue

import numpy as np

from reelseek.types import Floats

_PASSAGES = 16
_QUERIES = 16
_LINGER_S = 30


def by_length(embed: Callable[[Sequence[str]], Floats], texts: Sequence[str]) -> Floats:
    """The vectors of `texts`, in batches of about one length so that little of each is padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    parts = [embed([texts[row] for row in rows]) for rows in itertools.batched(order, _PASSAGES)]
    return np.concatenate(parts)[np.argsort(order)]


class Batcher[T]:
    """What arrives during one forward pass shares the next, so a query that comes alone waits for nothing."""

    def __init__(self, embed: Callable[[Sequence[T]], Floats]) -> None:
        self._embed = embed
        self._waiting: SimpleQueue[tuple[T, Future[Floats]]] = SimpleQueue()
        self._lock = threading.Lock()
        self._is_running = False

    def submit(self, query: T) -> Future[Floats]:
        future: Future[Floats] = Future()
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._work, name="reelseek-queries", daemon=True).start()
                self._is_running = True
            self._waiting.put((query, future))
        return future

    def _work(self) -> None:
        """Ends when idle, so that an engine that is dropped can be freed."""
        while True:
            batch = []
            with contextlib.suppress(Empty):
                batch.append(self._waiting.get(timeout=_LINGER_S))
                while len(batch) < _QUERIES:
                    batch.append(self._waiting.get_nowait())
            with self._lock:
                if not batch and self._waiting.empty():
                    self._is_running = False
                    return
            if wanted := [(query, future) for query, future in batch if future.set_running_or_notify_cancel()]:
                self._run(wanted)

    def _run(self, batch: Sequence[tuple[T, Future[Floats]]]) -> None:
        try:
            vectors = self._embed([query for query, _ in batch])
        except BaseException as error:  # a panic in a tokenizer is no Exception
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for one in batch:  # so that a bad query fails alone
                    self._run([one])
        else:
            for (_, future), vector in zip(batch, vectors, strict=True):
                future.set_result(vector.copy())  # a row would keep its whole batch in the cache
