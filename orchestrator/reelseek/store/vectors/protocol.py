"""What retrieval and indexing ask of a vector index."""

import logging
from typing import Protocol

from cachetools.func import ttl_cache

from reelseek.errors import VectorIndexError
from reelseek.types import Floats, Generation, Ints


class VectorIndex(Protocol):
    """Derives from the catalog. Safe to call from several threads. One that is out of reach is a VectorIndexError."""

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        """The keys and videos of the `limit` nearest vectors by inner product, best first, among the videos `only`.

        All that the catalog has committed counts, synced or not.
        """

    def sync(self, generation: Generation) -> None:
        """Follow the catalog's outbox. Safe to repeat, to interrupt, and to run in several processes at once."""

    def rebuild(self, generation: Generation) -> int:
        """Discard the index and write it again from the catalog. Returns the number of vectors."""

    def drop(self, generation: Generation) -> None:
        """Free what it holds of a generation that answers no search."""

    def close(self) -> None: ...


def try_sync(index: VectorIndex, generation: Generation) -> None:
    """An index that is out of reach is worth a warning and no more, since the work is in the catalog."""
    try:
        index.sync(generation)
    except VectorIndexError as error:
        _warn(str(error))


def try_drop(index: VectorIndex, generation: Generation) -> None:
    """For a generation that the catalog no longer has. What is left behind takes room, and is never searched."""
    try:
        index.drop(generation)
    except VectorIndexError as error:
        _warn(str(error))


@ttl_cache(ttl=300)  # a run syncs often, and would repeat itself
def _warn(message: str) -> None:
    logging.getLogger(__name__).warning("%s", message)
