"""What retrieval and indexing ask of a vector index."""

from typing import Protocol

from reelseek.types import Floats, Generation, Ints


class VectorIndex(Protocol):
    """Derives from the catalog. Safe to call from several threads."""

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        """The keys and videos of the `limit` nearest vectors by inner product, best first, among the videos `only`."""

    def sync(self, generation: Generation) -> None:
        """Follow the catalog's outbox. Safe to repeat, and to interrupt."""

    def rebuild(self, generation: Generation) -> int:
        """Write every vector again from the catalog, and return their number. Searches go on meanwhile."""

    def close(self) -> None: ...
