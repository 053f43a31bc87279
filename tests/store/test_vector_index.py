"""The contract of a vector index, and what the embedded one adds to it."""

import shutil

import numpy as np
import pytest

from reelseek.store import evidence, files, generations
from reelseek.store.catalog import Catalog
from reelseek.store.embedded_index import EmbeddedIndex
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
            video = files.key_of(connection, str(name)) or files.add(connection, str(name), Media(1, 1, 1, False, {}))
            evidence.put_vectors(connection, self.generation.id, video, keys, values)
        self.truth[video] = dict(zip(keys, values, strict=True))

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


@pytest.fixture
def store(tmp_path):
    return Store(Catalog(tmp_path))


@pytest.fixture
def index(store, tmp_path):
    return EmbeddedIndex(store.catalog, tmp_path / "index", longest_tail=50)


def test_follows_any_run_of_changes(store, index):
    assert store.recall(index) == 1
    for _ in range(80):
        store.put(store.random.integers(12), int(store.random.choice([0, 3, 40])))
        if store.random.random() < 0.3:
            index.sync(store.generation)
        assert store.recall(index) == store.recall(index, only=[2, 5]) == 1


def test_a_narrow_filter_loses_nothing_in_a_large_index(store, index):
    for name in range(100):
        store.put(name, 700)
    index.sync(store.generation)
    store.put(0, 0)
    assert np.mean([store.recall(index) for _ in range(5)]) >= 0.98
    assert np.mean([store.recall(index, only=list(range(1, 80))) for _ in range(5)]) >= 0.98
    assert store.recall(index, only=[7]) == store.recall(index, only=[1]) == 1


@pytest.mark.parametrize("harm", ["delete", "truncate"])
def test_a_lost_snapshot_is_rebuilt_from_the_catalog(store, index, tmp_path, harm):
    store.put("a", 200)
    index.sync(store.generation)
    (lists,) = tmp_path.rglob("*.faiss")
    if harm == "delete":
        shutil.rmtree(tmp_path / "index")
    else:
        lists.write_bytes(lists.read_bytes()[:999])
    fresh = EmbeddedIndex(store.catalog, tmp_path / "index", longest_tail=50)
    assert store.recall(fresh) == 1
    fresh.sync(store.generation)
    assert lists.stat().st_size > 200 * DIMENSIONS
