"""The contract of a vector index."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from reelseek.store.catalog import evidence
from reelseek.store.catalog.sqlite import FILE
from reelseek.store.vectors.embedded import EmbeddedIndex
from tests.store.vectors import Store


@pytest.fixture(params=["embedded", pytest.param("milvus", marks=pytest.mark.stack)])
def new_index(request, tmp_path):
    """Each call stands for another process that opens the same index."""

    def new_index(catalog):
        if request.param == "embedded":
            return cleanup.enter_context(contextlib.closing(EmbeddedIndex(catalog, tmp_path / "i", longest_tail=50)))
        from reelseek.store.vectors.milvus.index import MilvusIndex
        from reelseek.store.vectors.milvus.server import Server

        server = Server(request.getfixturevalue("milvus").url, None, deadline_s=20)
        return cleanup.enter_context(contextlib.closing(MilvusIndex(catalog, server, ef=256)))

    with contextlib.ExitStack() as cleanup:
        yield new_index


@pytest.fixture
def store(opened, tmp_path):
    return Store(opened(library=tmp_path))


@pytest.fixture
def index(store, new_index):
    return new_index(store.catalog)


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


def test_a_new_vector_under_an_old_key_replaces_it(store, index):
    store.put("a", 60)
    index.sync(store.generation)
    ((video, held),) = store.truth.items()
    store.truth[video] = held = dict(zip(held, store.vectors(60), strict=True))
    with store.catalog.write() as connection:
        evidence.put_vectors(connection, store.generation.id, video, list(held), list(held.values()))
    assert store.recall(index) == 1
    index.sync(store.generation)
    assert store.recall(index) == 1


def test_an_empty_filter_finds_nothing_and_a_long_list_everything(store, index):
    store.put("a", 60)
    store.put("b", 30)
    index.sync(store.generation)
    (query,) = store.vectors(1)
    assert len(index.search(store.generation, query, 5, np.empty(0, np.int64))[0]) == 0
    assert sorted(index.search(store.generation, query, 16_384, None)[0]) == list(range(1, 91))
    assert sorted(index.search(store.generation, query, 99, np.arange(2, 5000))[0]) == list(range(61, 91))


def test_rebuilding_counts_the_vectors_and_doubles_none(store, index):
    assert index.rebuild(store.generation) == 0
    store.put("a", 60)
    index.sync(store.generation)
    store.put("b", 30)
    assert index.rebuild(store.generation) == 90
    assert store.recall(index) == 1


def test_processes_that_sync_at_once_do_not_undo_each_other(catalog, new_index):
    store, indexes = Store(catalog), [new_index(catalog) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        syncs = []
        for step in range(9):
            store.put(step % 4, 40)
            syncs.append(pool.submit(indexes[step % 3].sync, store.generation))
            syncs[max(step - 2, 0)].result()
    assert [sync.result() for sync in syncs] == [None] * 9
    assert [store.recall(index) for index in (*indexes, new_index(catalog))] == [1] * 4


def test_a_catalog_restored_from_a_backup_is_followed(store, new_index, tmp_path):
    store.put("a", 60)
    live, backup, truth = sqlite3.connect(tmp_path / FILE), sqlite3.connect(":memory:"), dict(store.truth)
    live.backup(backup)
    store.put("a", 70)
    store.put("b", 70)
    new_index(store.catalog).sync(store.generation)
    backup.backup(live)
    store.truth, store.next_key, index = truth, 61, new_index(store.catalog)
    assert store.recall(index) == 1
    index.sync(store.generation)
    for name in "cde":  # the revisions, keys and videos that were used before
        store.put(name, 20)
    assert store.recall(index) == 1
    index.sync(store.generation)
    assert store.recall(new_index(store.catalog)) == 1
