"""Limits, timings, metrics and logs."""

import asyncio
import json
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from reelseek import Library
from reelseek.api.app import create_app
from tests.interfaces.test_api import serving
from tests.retrieval.test_load import Held


def sample(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items())


def in_process(library):
    return httpx.AsyncClient(transport=httpx.ASGITransport(create_app(library)), base_url="http://localhost")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "stderr"


@pytest.fixture(scope="module")
def client(indexed, log):
    with log.open("w") as stderr, serving(indexed.settings.library, stderr, REELSEEK_API_KEY="sesame") as client:
        assert client.get("/metrics").status_code == 401
        client.headers["Authorization"] = "Bearer sesame"
        yield client


def test_the_stages_of_a_search_add_up_and_are_counted(client):
    counters = [("reelseek_query_cache_total", {"result": result}) for result in ("hit", "miss")]
    counters += [("reelseek_search_stage_seconds_count", {"stage": "embed"})]
    counters += [("reelseek_requests_total", {"route": "/v1/search", "status": "200"})]
    before = [sample(client, name, **labels) for name, labels in counters]
    replies = [client.post("/v1/search", json={"query": "a red ball"}) for _ in range(3)]
    times_ms = {
        k: float(v) for k, v in (part.split(";dur=") for part in replies[0].headers["server-timing"].split(", "))
    }
    total_ms = times_ms.pop("total")
    assert set(times_ms) == {"read", "queue", "embed", "index", "score", "fuse"}
    assert 0 < sum(times_ms.values()) <= total_ms + 0.1
    after = [sample(client, name, **labels) for name, labels in counters]
    assert [now - then for now, then in zip(after, before, strict=True)] == [2, 1, 3, 3]
    assert sample(client, "reelseek_searches_in_progress") == 0


def test_the_log_has_each_requests_id_and_nothing_that_was_typed(client, log):
    replies = [
        client.post("/v1/search", json={"query": "private"}, headers={"X-Request-ID": "from-the-proxy"}),
        client.post("/v1/search", json={"query": "x", "channels": ["private"]}, headers={"X-Request-ID": '"private"'}),
        client.get("/v1/videos/private?cursor=private"),
        client.get("/private"),
    ]
    metrics = client.get("/metrics").text
    lines = {line["request_id"]: line for line in map(json.loads, log.read_text().splitlines()[1:])}
    assert [lines[reply.headers["x-request-id"]]["status"] for reply in replies] == [200, 400, 422, 404]
    assert lines["from-the-proxy"]["ms"]["embed"] > 0
    assert not any(secret in log.read_text() + metrics for secret in ("private", "sesame"))


def test_a_full_server_says_when_to_come_back(indexed, engine):
    async def overfill(library):
        async with in_process(library) as client:
            body = {"query": "a boat", "channels": ["visual"]}
            admitted = [asyncio.create_task(client.post("/v1/search", json=body)) for _ in range(2)]
            for _ in admitted:
                assert await asyncio.to_thread(library.engine.arrived.acquire, timeout=20)
            refused, alive = await client.post("/v1/search", json=body), await client.get("/healthz")
            library.engine.answer()
            return [refused, alive, *await asyncio.gather(*admitted), await client.post("/v1/search", json=body)]

    with Library(indexed.settings.library, engine=Held(engine), max_searches=2, deadline_s=60) as library:
        replies = asyncio.run(overfill(library))
    assert [reply.status_code for reply in replies] == [429, 200, 200, 200, 200]
    assert replies[0].headers["retry-after"] == "1"


def test_an_unexpected_error_is_a_problem_that_names_its_line_in_the_log(library, monkeypatch, caplog):
    monkeypatch.setattr(library, "videos", lambda **_: 1 / 0)
    reply = asyncio.run(in_process(library).get("/v1/videos"))
    assert (reply.status_code, reply.headers["x-request-id"] in reply.json()["detail"]) == (500, True)
    assert "ZeroDivisionError" in caplog.text


def test_the_load_generator_reports_each_stage_at_each_rate(client, tmp_path, monkeypatch):
    monkeypatch.setenv("REELSEEK_API_KEY", "sesame")
    hits = sample(client, "reelseek_query_cache_total", result="hit")
    options = ["--rates", "3", "6", "--seconds", "1", "--out", tmp_path / "out"]
    table = subprocess.check_output([sys.executable, "-m", "benchmarks.latency", str(client.base_url), *options])
    runs = json.loads((tmp_path / "out.json").read_text())
    assert [(run["outcomes"], list(run["ms"]["embed"])) for run in runs] == [
        ({"ok": count}, ["p50", "p95", "p99"]) for count in (3, 6)
    ]
    assert b"| embed" in table
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert sample(client, "reelseek_query_cache_total", result="hit") == hits
