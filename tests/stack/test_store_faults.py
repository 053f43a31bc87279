"""Milvus or PostgreSQL is killed during indexing, under an API that is being searched."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.studio import ball, boat, film, night, snowman, write
from reelseek import Library, StorageError
from tests.conftest import soon
from tests.interfaces.test_api import serving
from tests.stack.conftest import inferences

pytestmark = pytest.mark.stack

CLIPS, DEADLINE_S, SLACK_S = 12, 4, 1.5
CHANNELS = "description,visual"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for number in range(CLIPS):
        write(folder / f"{number}.mp4", film(((ball, boat, night, snowman)[number % 4], 6 + number), fps=2), fps=2)
    (folder / "0.info.json").write_text('{"title": "Harbour festival"}')
    return folder


@pytest.fixture
def library(deployment, clips, tmp_path):
    with Library(tmp_path, **deployment.settings) as library:
        assert library.index(clips / "0.mp4", channels=CHANNELS).indexed == 1
        yield library


@pytest.fixture
def api(deployment, library, tmp_path):
    """Searched throughout. Every answer must come in time, and be right or a 503."""
    settings = {"REELSEEK_DEADLINE_S": str(DEADLINE_S), "REELSEEK_LOG_LEVEL": "error"}
    with serving(tmp_path, **deployment.environment, **settings) as api, ThreadPoolExecutor() as pool:
        stop = threading.Event()

        def client():
            while not stop.wait(0.1):
                found = search(api, "harbour festival")
                assert found == 503 or found["results"][0]["title"] == "Harbour festival"

        clients = [pool.submit(client) for _ in range(2)]
        try:
            yield api
        finally:
            stop.set()
    for finished in clients:
        finished.result()


def search(api, query):
    reply = api.post("/v1/search", json={"query": query, "top_k": 100})
    assert reply.elapsed.total_seconds() < DEADLINE_S + SLACK_S
    return reply.json() if reply.status_code == 200 else reply.status_code


def assert_unready(api, cause):
    reply = api.get("/readyz")
    assert (reply.status_code, api.get("/healthz").status_code) == (503, 200)
    assert cause in reply.json()["detail"] and reply.elapsed.total_seconds() < DEADLINE_S + SLACK_S


def assert_serves(api, videos):
    assert api.get("/readyz").status_code == 200
    found = search(api, "a picture")
    assert (found["degraded"], len({hit["path"] for hit in found["results"]})) == ([], videos)


def killing(server):
    """Progress that kills `server` once half of the pictures are done."""

    def progress(step, done, total):
        if step == "visual" and done > total / 2:
            server.kill()

    return progress


def test_without_milvus_indexing_goes_on_and_search_falls_back_on_keywords(
    deployment, library, api, triton, milvus, clips, caplog
):
    report = library.index(clips, channels=CHANNELS, progress=killing(milvus))
    assert (report.indexed, report.failed, milvus.is_running) == (CLIPS - 1, [], False)
    assert "Nothing is lost" in caplog.text
    assert_unready(api, "Milvus")
    assert search(api, "harbour festival")["degraded"] == ["description", "visual"]
    assert search(api, "a snowman") == 503

    milvus.start()
    soon(assert_serves, api, CLIPS)  # before any sync
    before = inferences(triton, but=".query")
    assert library.index(clips, channels=CHANNELS).unchanged == CLIPS
    assert inferences(triton, but=".query") == before
    assert deployment.rows_in_milvus() == deployment.rows_in_postgres()
    assert_serves(api, CLIPS)


def test_without_postgres_everything_says_so_and_acknowledged_videos_are_kept(
    deployment, library, api, postgres, clips
):
    acknowledged, kill = set(), killing(postgres)

    def progress(*arguments):
        if postgres.is_running:
            videos = library.videos().videos
            acknowledged.update(video.path for video in videos if video.channels.get("visual") == "done")
        kill(*arguments)

    with pytest.raises(StorageError, match="Finished work is kept"):
        library.index(clips, channels=CHANNELS, progress=progress)
    assert_unready(api, "PostgreSQL")
    assert (search(api, "harbour festival"), api.get("/v1/videos").status_code) == (503, 503)

    postgres.start()
    listed = api.get("/v1/videos").json()["videos"]
    kept = {video["path"] for video in listed if video["channels"]["visual"] == "done"}
    assert acknowledged <= kept and 1 < len(acknowledged) < CLIPS
    report = library.index(clips, channels=CHANNELS)
    assert (report.indexed, report.unchanged, report.failed) == (CLIPS - len(kept), len(kept), [])
    assert deployment.select("SELECT count(*), count(DISTINCT video) FROM segments") == [(CLIPS, CLIPS)]
    assert deployment.rows_in_milvus() == deployment.rows_in_postgres()
    assert_serves(api, CLIPS)
