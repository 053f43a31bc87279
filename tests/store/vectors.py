"""Random vectors in a catalog, and how much of the truth an index finds."""

import numpy as np

from reelseek.store.catalog import evidence, generations, identities
from reelseek.types import Encoder, Media, Reference

DIMENSIONS = 16


class Store:
    """A catalog of random vectors, and the same in a dictionary."""

    def __init__(self, catalog):
        self.catalog, self.random, self.truth, self.next_key = catalog, np.random.default_rng(0), {}, 1
        with catalog.write() as connection:
            self.generation = generations.begin(
                connection, "a", Encoder("m", "f", "p", DIMENSIONS, 0), Reference(*np.empty((2, 0)))
            )

    def vectors(self, count):
        values = self.random.standard_normal((count, DIMENSIONS))
        return (values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float16).astype(np.float32)

    def put(self, name, count):
        keys, values = list(range(self.next_key, self.next_key + count)), self.vectors(count)
        self.next_key += count
        with self.catalog.write() as connection:
            video = identities.with_content(connection, "default", str(name)) or identities.insert(
                connection, "default", str(name), Media(1, 1, 1, False, {})
            )
            evidence.put_vectors(connection, self.generation.id, video, keys, values)
        self.truth[video] = dict(zip(keys, values, strict=True))

    @property
    def count(self):
        return sum(map(len, self.truth.values()))

    def recall(self, index, only=None):
        """The share of the exact top 10 among 20 candidates, since an index may round its scores."""
        rows = [
            (key, video, v)
            for video, held in self.truth.items()
            for key, v in held.items()
            if not only or video in only
        ]
        (query,) = self.vectors(1)
        exact = {row[:2] for row in sorted(rows, key=lambda row: -row[2] @ query)[:10]}
        found = list(zip(*index.search(self.generation, query, 20, only and np.array(only)), strict=True))
        assert len(found) == min(len(rows), 20)
        assert set(found) <= {row[:2] for row in rows}
        return len(exact.intersection(found)) / len(exact) if exact else 1
