"""Decoding in a thread of its own, so that it overlaps inference."""

import contextlib
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def read_ahead[T](items: Iterator[T], *, depth: int) -> Iterator[Iterator[T]]:
    """`items`, made up to `depth` ahead of their use. An error in making one is raised where it is used."""
    thread = ThreadPoolExecutor(1)

    def ready() -> Iterator[T]:
        coming = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item

    try:
        yield ready()
    finally:
        thread.shutdown(cancel_futures=True)
