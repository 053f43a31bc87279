"""Triton, or one model in it, dies or hangs under a running API and during indexing."""

import contextlib
import copy
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelseek import Library, ModelError
from reelseek.engine import repository
from reelseek.engine.repository import VOICE, served_name
from reelseek.engine.triton import TritonEngine
from reelseek.settings import DEFAULT_TEXT_MODEL as TEXT
from reelseek.settings import DEFAULT_VISUAL_MODEL as VISUAL
from tests.engine.checkpoints import other_encoder
from tests.interfaces.test_api import serving

pytestmark = pytest.mark.stack

DEADLINE_S, SLACK_S = 3, 1.5
ALL = ["description", "speech", "visual"]


@pytest.fixture(scope="module")
def api(indexed, triton):
    """One process for every fault, since it must recover from each with no restart."""
    settings = {"REELSEEK_TRITON_URL": triton.url, "REELSEEK_DEADLINE_S": str(DEADLINE_S)}
    uncached = {"REELSEEK_QUERY_CACHE": "0", "REELSEEK_RESULT_CACHE_S": "0"}  # a kept answer would outlive the fault
    with serving(indexed.settings.library, **settings, **uncached, REELSEEK_LOG_LEVEL="error") as client:
        yield client


@pytest.fixture(autouse=True)
def restored(triton):
    yield
    triton.send(signal.SIGCONT)
    triton.start()


def search(api, query):
    """What is degraded, or the status of a refusal."""
    reply = api.post("/v1/search", json={"query": query})
    assert reply.elapsed.total_seconds() < DEADLINE_S + SLACK_S
    if reply.status_code != 200:
        return reply.status_code
    assert query != "bakery" or reply.json()["results"][0]["path"].endswith("v2.mp4")
    return reply.json()["degraded"]


def ready(api):
    reply = api.get("/readyz")
    assert reply.elapsed.total_seconds() < DEADLINE_S + SLACK_S
    return reply.status_code == 200


def until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.1)


@contextlib.contextmanager
def under_load(api):
    """The outcomes of searches that go on throughout."""
    outcomes, stop = [], threading.Event()

    def client():
        while not stop.wait(0.02):
            outcomes.append(search(api, "bakery"))

    until(lambda: ready(api))
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for _ in range(3)]
        try:
            until(lambda: len(outcomes) > 5)
            yield outcomes
        finally:
            stop.set()
    for finished in clients:
        finished.result()


@pytest.mark.parametrize("fault", ["dies", "hangs"])
def test_searches_go_on_by_keyword_while_triton_is_away(api, triton, fault):
    with under_load(api) as outcomes:
        triton.kill() if fault == "dies" else triton.process.send_signal(signal.SIGSTOP)
        until(lambda: ALL in outcomes)
        assert (search(api, "a snowman"), ready(api), api.get("/healthz").status_code) == (503, False, 200)
        triton.start() if fault == "dies" else triton.send(signal.SIGCONT)
        until(lambda: ready(api))
    assert search(api, "a snowman") == []
    assert all(isinstance(outcome, list) for outcome in outcomes)


def test_a_killed_model_costs_its_own_channel_and_is_brought_back(api, triton):
    with under_load(api) as outcomes:
        triton.kill_model(served_name(VISUAL, "query"))
        until(lambda: ["visual"] in outcomes and outcomes[-1] == [])
    assert {tuple(outcome) for outcome in outcomes} == {(), ("visual",)}
    assert ready(api)


def test_readiness_alone_finds_a_killed_model_and_brings_it_back(api, triton):
    until(lambda: ready(api))
    triton.kill_model(served_name(TEXT, "query"))
    assert "MiniLM" in api.get("/readyz").json()["detail"]
    until(lambda: ready(api))
    assert search(api, "a snowman") == []


def test_a_model_is_brought_back_even_if_no_search_waits_long_enough_to_be_told_that_it_is_dead(triton):
    encoder, hasty = TritonEngine(triton.url).describe(TEXT), TritonEngine(triton.url, deadline_s=0.5)
    triton.kill_model(served_name(TEXT, "query"))
    assert "in time" in str(hasty.start_query(encoder, "a boat").exception())
    until(lambda: not hasty.start_query(encoder, "a boat").exception())


def test_other_weights_after_a_restart_are_refused_in_search_and_in_indexing(api, triton, footage, tmp_path):
    other, exporter = other_encoder()
    with Library(tmp_path, triton_url=triton.url) as library:

        def swap(step, done, total):
            if step == "description" and not done:
                assert library.engine.describe(TEXT).fingerprint != exporter.describe(other).fingerprint
                triton.kill()
                disguised = copy.replace(exporter.describe(other), model=TEXT)
                repository.write(triton.repository, {disguised: exporter.folder(other)})
                triton.start()

        library.index(footage / "v1.mp4", channels="description")
        try:
            (failure,) = library.index(footage / "v3.mp4", channels="description", progress=swap).failed
            assert "Restore" in failure.reason
            with pytest.raises(ModelError, match="cannot be compared"):  # as for a run that had passed its check
                library.engine.embed_passages(TEXT, ["a boat"])
            until(lambda: "now gives" in api.get("/readyz").json()["detail"])
            assert search(api, "bakery") == ["description", "speech"]
        finally:
            triton.kill()
            triton.add([TEXT])
            triton.start()
        until(lambda: ready(api))
        assert library.index(footage / "v3.mp4", channels="description").failed == []
    assert search(api, "bakery") == []


def contents(library):
    """How much of everything it holds, so that what is lost or doubled shows."""
    with library.catalog.read() as connection:
        tables = ("videos", "segments", "passages", "vectors", "lines")
        rows = [connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables]
    return rows, {video.path: video.channels for video in library.videos().videos}


def test_indexing_outlasts_the_death_of_each_model(triton, indexed, footage, tmp_path):
    victims = {
        "description": [served_name(TEXT, "passage")],
        "visual": [served_name(VISUAL, "clip")],
        "speech": [VOICE, served_name("openai/whisper-tiny", "speech")],
    }

    def kill(step, done, total):
        for name in victims.pop(step, ()) if done else ():
            triton.kill_model(name)

    with Library(tmp_path, triton_url=triton.url) as library:
        assert library.index(footage, progress=kill).failed == []
        assert (victims, contents(library)) == ({}, contents(indexed))


def test_when_triton_dies_during_indexing_what_was_done_is_kept_and_the_rest_follows(
    triton, indexed, footage, tmp_path
):
    def kill(step, done, total):
        if step == "visual" and any(
            video.channels["visual"] == "done" for video in library.videos().videos if video.width
        ):
            triton.kill()

    with Library(tmp_path, triton_url=triton.url, deadline_s=2) as library:
        failed = library.index(footage, progress=kill).failed
        assert failed
        assert all("cannot be reached" in failure.reason for failure in failed)
        done = {video.path for video in library.videos().videos if video.width and video.channels["visual"] == "done"}
        triton.start()
        until(lambda: not library.search("oslo diary").degraded)
        assert {hit.path for hit in library.search("a picture", channels="visual").results} == done != set()
        assert library.index(footage).failed == []
        assert contents(library) == contents(indexed)


def test_a_call_waits_out_a_short_outage(triton):
    engine = TritonEngine(triton.url, deadline_s=40)
    triton.kill()
    with ThreadPoolExecutor() as pool:
        vectors = pool.submit(engine.embed_passages, TEXT, ["a boat"])
        triton.start()
    assert vectors.result().shape == (1, 384)
