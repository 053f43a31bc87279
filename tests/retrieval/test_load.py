"""A search among others: the cache, waiting for models, and deadlines."""

import asyncio
import io
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
import sqlalchemy as sql

from examples.studio import ball, boat, picture
from reelseek import Library, ModelError
from reelseek.errors import DeadlineError, VectorIndexError
from reelseek.retrieval.query import Query
from reelseek.store.vectors.embedded import EmbeddedIndex
from tests.conftest import Counting, names, unavailable

ALL = ["description", "speech", "visual"]


class Held:
    """The real engine, whose queries are answered only when the test says so."""

    def __init__(self, engine):
        self.engine, self.waiting, self.arrived = engine, [], threading.Semaphore(0)

    def start_query(self, encoder, query):
        self.waiting.append((future := Future(), encoder, query))
        self.arrived.release()
        return future

    def answer(self):
        for future, *asked in self.waiting:
            future.set_result(self.engine.start_query(*asked).result())


def png(scene):
    picture(scene).save(image := io.BytesIO(), "PNG")
    return image.getvalue()


def test_every_way_of_calling_gives_the_same(indexed):
    async def in_a_loop():
        return [indexed.search("A bakery", top_k=2), await indexed.search_async(Query("A bakery", top_k=2))]

    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(lambda text: indexed.search(text, top_k=2), ["a bakery"] * 4), *asyncio.run(in_a_loop())]
    assert [names(one) for one in found] == [names(found[0])] * 6
    assert found[-1] == found[-2]


@pytest.mark.parametrize(("capacity", "embedded"), [(0, 6), (2, 4), (9, 3)])
def test_the_cache_keeps_the_latest_queries(indexed, engine, capacity, embedded):
    with Library(indexed.settings.library, engine=Counting(engine), query_cache=capacity) as library:
        for text in ("a boat", "a ball", "A  Boat", "snow", "a boat", "a ball"):
            library.search(text, channels="visual")
        assert library.engine.calls.count("embed_query") == embedded


def test_the_cache_tells_images_apart_and_keeps_no_failure(indexed, engine):
    with Library(indexed.settings.library, engine=Counting(engine)) as library:
        starts_s = [library.search(image=png(scene)).results[0].start_s for scene in (boat, ball, boat)]
        assert starts_s[0] == starts_s[2] < starts_s[1]
        assert library.engine.calls.count("embed_images") == 2
        library.engine.faults["embed_query"] = unavailable
        assert library.search("bakery").degraded == ALL
        library.engine.faults.clear()
        assert library.search("bakery").degraded == []


def test_the_encoders_run_together_and_no_connection_waits_for_them(indexed, engine):
    held, connections = Held(engine), []
    counters = {"checkout": lambda *_: connections.append(1), "checkin": lambda *_: connections.append(-1)}
    with Library(indexed.settings.library, engine=held) as library, ThreadPoolExecutor() as pool:
        for event, count in counters.items():
            sql.event.listen(sql.Pool, event, count)
        found = pool.submit(library.search, "a snowman")
        both = held.arrived.acquire(timeout=20) and held.arrived.acquire(timeout=20)
        so_far = connections.copy()
        held.answer()
        assert names(found.result())[0] == "v3.mp4"
        for event, count in counters.items():
            sql.event.remove(sql.Pool, event, count)
    assert both
    assert so_far.count(1) == so_far.count(-1) > 0


def test_a_channel_that_was_indexed_since_the_last_search_is_searched(library, footage):
    library.index(footage / "v3.mp4", channels="description")
    assert library.search("a snowman").results[0].evidence[0].channel == "description"
    library.index(footage / "v3.mp4", channels="visual")
    assert asyncio.run(library.search_async(Query("a snowman"))).results[0].evidence[0].channel == "visual"


def test_a_model_that_is_late_is_given_up(indexed, engine):
    with Library(indexed.settings.library, engine=Held(engine), deadline_s=2) as library:

        async def both():
            searches = (library.search_async(Query(text)) for text in ("bakery", "a snowman"))
            return await asyncio.gather(*searches, return_exceptions=True)

        by_keyword, nothing = asyncio.run(both())
    assert (names(by_keyword), by_keyword.degraded) == (["v2.mp4"], ALL)
    assert isinstance(nothing, ModelError)
    assert "did not answer in time" in str(nothing)
    assert [future.cancelled() for future, *_ in library.engine.waiting] == [True] * 4


def test_a_store_that_hangs_ends_the_search_at_its_deadline(indexed, engine, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(EmbeddedIndex, "search", lambda *_: release.wait())
    with Library(indexed.settings.library, engine=engine, deadline_s=1) as library:
        try:
            with pytest.raises(DeadlineError, match="more than 1 s"):
                asyncio.run(library.search_async(Query("bakery")))
        finally:
            release.set()


def test_without_its_index_a_library_still_answers_by_keyword(indexed, monkeypatch):
    def unreachable(*_):
        raise VectorIndexError("no route")

    monkeypatch.setattr(EmbeddedIndex, "search", unreachable)
    found = indexed.search("bakery")
    assert (names(found)[0], found.degraded) == ("v2.mp4", ALL)
    with pytest.raises(VectorIndexError, match="no route"):
        indexed.search("a snowman")
