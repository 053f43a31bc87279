"""What the catalog has committed and an index does not hold yet. It is searched exactly, beside the index."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.store.vectors import outbox
from reelseek.store.vectors.outbox import Vectors
from reelseek.types import Floats, Generation, Ints

LONGEST = 4096
"""Vectors in a tail before it slows searches."""
MOST_READ = 2048
"""Vectors that a filter may leave, and still be quicker to read from the catalog than to search an index for."""


class Nearest(NamedTuple):
    scores: Floats
    keys: Ints
    videos: Ints


@dataclass(frozen=True)
class Tail:
    """Searches share it, so it is replaced and never changed."""

    revision: int
    """The catalog's, when it was read."""
    changed: Ints
    """The videos whose rows in the index no longer count."""
    vectors: Vectors

    @classmethod
    def after(cls, generation: Generation, revision: int) -> Tail:
        """The empty tail of an index that is up to date at `revision`."""
        return cls(revision, np.empty(0, np.int64), Vectors.none(generation))

    def caught_up(self, connection: Connection, generation: Generation, revision: int) -> Tail:
        if revision == self.revision:
            return self
        changed = outbox.changed_videos(connection, generation, self.revision)
        stays = ~np.isin(self.vectors.videos, changed)
        parts = [[column[stays] for column in vars(self.vectors).values()]]
        parts += [list(vars(chunk).values()) for chunk in outbox.new_vectors(connection, generation, self.revision)]
        vectors = Vectors(*map(np.concatenate, zip(*parts, strict=True)))
        return Tail(revision, np.union1d(self.changed, changed), vectors)

    def nearest(self, vector: Floats, limit: int, only: Ints | None) -> Nearest:
        held = self.vectors
        allowed = None if only is None else among(held.videos, only)
        scores, rows = nearest_rows(self._flat, vector, limit, allowed)
        return Nearest(scores, held.keys[rows], held.videos[rows])

    @cached_property
    def _flat(self) -> Any:
        values = self.vectors.values
        flat = faiss.index_factory(values.shape[1], "SQfp16", faiss.METRIC_INNER_PRODUCT)
        flat.add_sa_codes(values.view(np.uint8))
        return flat


def nearest_in_catalog(
    connection: Connection, generation: Generation, vector: Floats, limit: int, only: Ints
) -> tuple[Ints, Ints]:
    """An exact search of a few videos, with no index."""
    few = Tail(0, only, outbox.vectors_of(connection, generation, only))
    return merged(limit, few.nearest(vector, limit, None))


def merged(limit: int, *parts: Nearest) -> tuple[Ints, Ints]:
    """The keys and videos of the best `limit` in all."""
    scores, keys, videos = map(np.concatenate, zip(*parts, strict=True))
    best = np.argsort(-scores, kind="stable")[:limit]
    return keys[best], videos[best]


def among(videos: Ints, only: Ints) -> NDArray[np.bool_]:
    wanted = np.zeros(max(videos.max(initial=0), only.max(initial=0)) + 1, np.bool_)
    wanted[only] = True
    return wanted.take(videos)


def nearest_rows(index: Any, vector: Floats, limit: int, allowed: NDArray[np.bool_] | None) -> tuple[Floats, Ints]:
    """Scores and row numbers, in a faiss index, among the rows where `allowed` is true."""
    count = 0 if index is None else index.ntotal if allowed is None else int(np.count_nonzero(allowed))
    if not count:
        return np.empty(0, np.float32), np.empty(0, np.int64)
    chosen = {} if allowed is None else {"sel": faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))}
    options = faiss.SearchParameters(**chosen)
    if isinstance(index, faiss.IndexIVF):
        # As many allowed rows are read whatever the filter, so a narrow one has every list searched.
        scanned = 50 * index.ntotal**0.6  # all of 17,000, half of 100,000, a fifth of a million
        options = faiss.SearchParametersIVF(nprobe=min(math.ceil(index.nlist * scanned / count), index.nlist), **chosen)
    scores, rows = index.search(vector[None], min(limit, count), params=options)
    return scores[rows >= 0], rows[rows >= 0]
