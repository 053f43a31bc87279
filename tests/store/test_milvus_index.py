"""What Milvus adds to the contract: it is another process, which can lag, die and lose its data."""

import contextlib
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from reelseek import UsageError
from reelseek.errors import VectorIndexError
from reelseek.store.vectors.milvus.index import MilvusIndex
from reelseek.store.vectors.milvus.server import Server
from reelseek.store.vectors.milvus.writing import Writer
from stack.server import free_port
from tests.conftest import soon
from tests.store.vectors import Store


@pytest.fixture
def store(opened, tmp_path):
    return Store(opened(library=tmp_path))


@pytest.fixture
def server(milvus):
    with contextlib.closing(Server(milvus.url, None, deadline_s=6)) as server:
        yield server


def rows(index, store):
    collection = index.collection(store.generation)
    with collection.server.client() as client:
        found = client.query(collection.name, "key > 0", ["video"], consistency_level="Strong")
    return sorted((row["key"], row["video"]) for row in found)


def assert_in_step(index, store):
    assert rows(index, store) == sorted((key, video) for video, held in store.truth.items() for key in held)


@pytest.mark.parametrize(
    ("uri", "place"),
    [
        ("localhost", "http://localhost:19530"),
        (" HTTP://127.0.0.1:1/\n", "http://127.0.0.1:1"),
        ("tcp://me:p@ss/word@[::1]:2/films", "http://[::1]:2"),
        ("https://localhost", "https://localhost:443"),
    ],
)
def test_a_uri_is_read_as_people_paste_it(uri, place):
    assert Server(uri, None, deadline_s=1).place == place


@pytest.mark.parametrize("uri", ["./milvus.db", "milvus.db", "ftp://me:secret@a", "http://me:secret", "a:99999", " "])
def test_a_wrong_uri_is_refused_without_being_quoted(uri):
    with pytest.raises(UsageError, match="http://HOST") as caught:
        Server(uri, None, deadline_s=1)
    assert "secret" not in str(caught.value)


def test_a_server_that_is_not_there_is_named_without_its_token(store, capfd):
    port = free_port()
    index = MilvusIndex(store.catalog, Server(f"me:secret@127.0.0.1:{port}", None, deadline_s=5), ef=64)
    store.put("a", 30)
    for call in (lambda: store.recall(index), lambda: index.sync(store.generation)):
        with pytest.raises(VectorIndexError, match=f"127.0.0.1:{port}.*cannot be reached") as caught:
            call()
        assert "secret" not in str(caught.value)
    assert store.recall(index, only=[1]) == 1
    assert capfd.readouterr().err == ""


def test_a_dotenv_file_sets_nothing(tmp_path):
    (tmp_path / ".env").write_text("REELSEEK_API_KEY=theirs")
    script = "import os; old = {*os.environ}; import reelseek.store.vectors.milvus.index; print({*os.environ} - old)"
    said = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "REELSEEK" not in said.stdout and "DOTENV" not in said.stdout
    assert "PYTHON_DOTENV_DISABLED" not in os.environ


@pytest.mark.stack
def test_a_rebuild_ends_with_the_graph_in_use(store, server):
    index = MilvusIndex(store.catalog, server, ef=64)
    store.put("a", 5000)
    assert index.rebuild(store.generation) == 5000
    with server.client() as client:
        found = client.describe_index(name := index.collection(store.generation).name, "vector")
        assert [(part.num_rows, part.index_name) for part in client.list_loaded_segments(name)] == [(5001, "vector")]
    assert store.recall(index) == 1
    assert [found[name] for name in ("index_type", "metric_type", "M", "efConstruction")] == ["HNSW", "IP", "16", "200"]


@pytest.mark.stack
def test_a_sync_that_dies_before_it_moves_the_mark_heals(store, server, monkeypatch):
    index = MilvusIndex(store.catalog, server, ef=256)
    store.put("a", 30)
    index.sync(store.generation)
    store.put("a", 20)
    store.put("b", 20)
    replace = Writer._replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Writer, "_replace", lambda *arguments: replace(*arguments) / 0)
        index.sync(store.generation)
    assert store.recall(index) == 1
    index.sync(store.generation)
    assert_in_step(index, store)


@pytest.mark.stack
def test_lost_rows_are_noticed_and_written_again(store, server):
    index = MilvusIndex(store.catalog, server, ef=256)
    name = index.collection(store.generation).name
    store.put("a", 30)
    store.put("b", 30)
    index.sync(store.generation)
    with server.client() as client:
        for lose in (client.drop_collection, client.release_collection, lambda n: client.delete(n, list(range(61)))):
            assert store.recall(index) == 1
            lose(name)
            with contextlib.suppress(VectorIndexError):  # until a delete shows
                rows(index, store)
            assert store.recall(index) == 1
            index.sync(store.generation)
            assert_in_step(index, store)
        client.delete(name, [7, 40])
    MilvusIndex(store.catalog, server, ef=256).sync(store.generation)
    assert_in_step(index, store)


@pytest.mark.stack
def test_a_search_far_ahead_of_milvus_says_so_and_catches_it_up(store, server):
    index = MilvusIndex(store.catalog, server, ef=256, longest_tail=5)
    store.put("a", 100)
    with pytest.raises(VectorIndexError, match="too far behind"):
        store.recall(index)
    soon(assert_in_step, index, store)
    assert soon(store.recall, index) == 1


@pytest.mark.stack
def test_a_server_that_hangs_is_given_up_on(store, server, milvus):
    index = MilvusIndex(store.catalog, server, ef=256)
    store.put("a", 30)
    milvus.send(signal.SIGSTOP)
    try:
        with pytest.raises(VectorIndexError, match="does not answer in time"):
            store.recall(index)
    finally:
        milvus.send(signal.SIGCONT)
    assert soon(store.recall, index) == 1


def test_a_graph_that_fails_to_build_is_not_waited_for():
    failed = SimpleNamespace(describe_index=lambda *_, **__: {"pending_index_rows": 9, "state": "Failed"})
    with pytest.raises(VectorIndexError, match="could not build"):
        Writer(None, None, SimpleNamespace(name="c"), failed).await_graph(9)
