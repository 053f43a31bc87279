"""Running one job for each of many files, a few at a time, with progress and a prompt stop."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

from reelseek.channels.protocol import Reached
from reelseek.errors import InputError, ReelseekError, StorageError
from reelseek.text import tidy

type Progress = Callable[[str, float, float], None]
"""Told a step's name, the amount done and the total. It may be called from any thread."""

# While one video waits on its decoder or the catalog, another keeps the model busy.
_WORKERS = min(max(os.cpu_count() or 1, 2), 4)


class _StoppedError(Exception):
    pass


def unwatched(step: str, done: float, total: float) -> None:
    """The Progress of work that no one watches."""


def run_each[T, R](
    step: str, sizes: Mapping[T, float], job: Callable[[T, Reached], R], progress: Progress
) -> Iterator[tuple[T, R | None, ReelseekError | None]]:
    """Each item as it ends, with its result or why it failed. Only a library that cannot be written stops the rest."""
    if not sizes:
        return
    stop, lock = threading.Event(), threading.Lock()
    total, done, parts = sum(sizes.values()), 0.0, dict.fromkeys(sizes, 0.0)

    def reached(item: T, amount: float) -> None:
        nonlocal done
        if stop.is_set():
            raise _StoppedError
        with lock:
            done += min(amount, sizes[item]) - parts[item]
            parts[item] = min(amount, sizes[item])
            progress(step, min(done, total), total)

    progress(step, 0, total)
    pool = ThreadPoolExecutor(_WORKERS)
    try:
        futures = {pool.submit(job, item, partial(reached, item)): item for item in sizes}
        for future in as_completed(futures):
            item, error = futures.pop(future), future.exception()
            reached(item, sizes[item])
            if error is None:
                yield item, future.result(), None
            elif isinstance(error, StorageError) or not isinstance(error, Exception):
                raise error
            else:
                yield item, None, as_told(error)
        progress(step, total, total)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def as_told(error: Exception) -> ReelseekError:
    """On one line. An InputError is the file's own fault, and any other would befall the next file too."""
    if isinstance(error, OSError):
        return InputError(f"it cannot be read: {error.strerror or error}.")
    if isinstance(error, ReelseekError):
        return type(error)(tidy(str(error)))
    return ReelseekError(tidy(f"unexpected {type(error).__name__}: {error}"))
