import json
import shutil
import socket

import pytest

from benchmarks.scripted import Scripted, read
from tests.agents.conftest import assert_open
from tests.agents.test_with_a_model import FAULTS, QUESTION, backwards
from tests.conftest import real_language_model, run, soon
from tests.interfaces.test_api import serving


@pytest.fixture(scope="module")
def served(talks, tmp_path_factory):
    """With LangSmith's variables set, and pointing at a port that must hear nothing."""
    folder = shutil.copytree(talks / "library", tmp_path_factory.mktemp("served") / "library")
    with Scripted().serving() as model, socket.create_server(("127.0.0.1", 0)) as tracing:
        environment = {"REELSEEK_LLM_URL": model.url, "REELSEEK_LLM_MODEL": "any", "LANGSMITH_TRACING": "true"}
        environment |= {"LANGSMITH_API_KEY": "k", "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{tracing.getsockname()[1]}"}
        with serving(folder, REELSEEK_LLM_DEADLINE_S="600", **environment) as client:
            yield client, model
        tracing.setblocking(False)
        with pytest.raises(BlockingIOError):
            tracing.accept()


def events(response):
    fields = (line.partition(": ") for line in response.iter_lines() if line)
    return ((name, json.loads(data)) for (_, _, name), (_, _, data) in zip(fields, fields, strict=True))


def test_a_stream_gives_results_then_tokens_then_citations(served):
    client, _ = served
    with client.stream("POST", "/v1/chat", json={"message": QUESTION, "stream": True}) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        sent = list(events(response))
    assert list(dict.fromkeys(name for name, _ in sent)) == ["results", "token", "citations", "done"]
    reply = sent[-1][1]
    assert reply["answer"] == "".join(data["text"] for name, data in sent if name == "token")
    assert reply["citations"] == sent[-2][1]["citations"] and reply["results"] == sent[1][1]["results"]
    whole = client.post("/v1/chat", json={"message": QUESTION, "thread_id": reply["thread_id"]}).json()
    assert whole | {"usage": None} == reply | {"usage": None} and whole["usage"]["calls"] == reply["usage"]["calls"] - 1

    thread = f"/v1/threads/{reply['thread_id']}"
    assert client.get("/v1/threads").json()["threads"][0]["title"] == QUESTION
    assert [turn["reply"] for turn in client.get(thread).json()["turns"]] == [reply, whole]
    assert [client.delete(thread).status_code, client.delete(thread).status_code] == [204, 404]


@pytest.mark.parametrize("stream", [False, True])
def test_a_wrong_request_has_its_status_even_as_a_stream(served, stream):
    wrong = {400: {"message": " "}, 404: {"message": "hi", "video_ids": ["none"]}, 422: {"text": "hi"}}
    for status, body in wrong.items():
        assert served[0].post("/v1/chat", json=body | {"stream": stream}).status_code == status


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_cancels_the_work(served, stream):
    client, model = served
    model.script["Reading"], body = FAULTS["times out"], json.dumps({"message": QUESTION, "stream": stream})
    head = f"POST /v1/chat HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        soon(assert_open, model, 3)
        calls = len(model.calls)
    model.script["Reading"] = read
    soon(assert_open, model, 0)
    client.get("/v1/threads")
    assert len(model.calls) == calls
    assert 'route="/v1/chat",status="500"' not in client.get("/metrics").text


def test_search_reranks_on_request(served):
    client, model = served
    model.script["Ranking"] = backwards
    plain, ranked = (client.post("/v1/search", json={"query": "bees", "rerank": on}).json() for on in (False, True))
    assert [hit["title"] for hit in ranked["results"]] == [hit["title"] for hit in plain["results"]][::-1]


def test_the_commands_share_threads(talks, tmp_path):
    at = "--library", shutil.copytree(talks / "library", tmp_path / "library")
    asked = run("ask", "why", "does bread dough rise?", *at)
    assert "Wild yeast" in asked.stdout and f"  [1] {talks}/videos/t0.mp4  00:0" in asked.stdout
    thread = asked.stderr.split()[-1]
    done = run("chat", "--thread", thread, "--json", *at, input="\ufeffsummarise the first one\r\n\r\nthanks!\n")
    summary, thanks = map(json.loads, done.stdout.splitlines())
    assert (summary["citations"][0]["title"], thanks["route"], done.returncode) == ("t0", "chat", 0)
    assert run("threads", thread, *at).stdout.count("\n> ") == 2
    assert run("threads", "--delete", thread, *at).returncode == 0
    assert json.loads(run("threads", "--json", *at).stdout)["threads"] == []


def test_a_real_server_with_a_real_model_speaks_the_protocol(opened, tmp_path):
    """A model of this size cannot follow the prompts, and this server enforces no schema. So quality is not shown."""
    with real_language_model("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "log") as settings:
        library, tokens = opened(**settings), []
        reply = library.ask("hello!", listener=lambda event, data: event == "token" and tokens.append(data["text"]))
        found = library.search("bees", rerank=True)
    assert reply.usage.calls >= 2 and reply.usage.prompt_tokens > 200 and reply.usage.completion_tokens > 5
    assert len(tokens) > 1 and "".join(tokens) == reply.answer and "answer" not in reply.degraded
    assert sorted(hit.title for hit in found.results) == ["t0", "t1", "t2"]
