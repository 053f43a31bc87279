"""The graph against a scripted server, which is made to fail in every way that a real one does."""

import asyncio
import base64
import io
import json
import socket
import threading
import wave

import pytest
from aiohttp import web
from PIL import Image

from benchmarks import scripted
from examples.studio import ball, boat, film, night, soundtrack, write
from reelseek import Filter
from tests.agents.conftest import TALKS, assert_open, cited, subtitled
from tests.conftest import names, soon

QUESTION = "How do I mend a puncture?"


def backwards(given):
    return {"videos": scripted.rank(given)["videos"][::-1]}


def test_a_question_is_routed_reranked_read_and_merged(with_model, model):
    library, events = with_model(llm_router_model="quick", llm_rerank_model="small"), []
    plain, model.script["Ranking"] = names(library.search(QUESTION)), backwards
    reply = library.ask(QUESTION, listener=lambda *event: events.append(event))
    assert names(reply) == plain[::-1] and reply.results[-1].summary == "On t1."
    assert (reply.quoted, reply.degraded, vars(reply.usage)) == (
        False,
        [],
        {"calls": 6, "prompt_tokens": 600, "completion_tokens": 60},
    )
    assert [call["body"]["model"] for call in model.calls] == ["quick", "small", *["large"] * 4]
    assert reply.answer.splitlines()[-1] == f"{TALKS['tyres'][0]} [3]" and cited(reply)[2] == ("t1", 0, 3)
    kinds = [name for name, _ in events]
    assert kinds[:2] == ["results"] * 2 and set(kinds[2:-1]) == {"token"} and kinds[-1] == "citations"
    assert "".join(data["text"] for name, data in events if name == "token") == reply.answer


def test_results_are_shown_while_the_router_thinks_and_readers_work_side_by_side(with_model, model):
    shown, together = threading.Event(), asyncio.Barrier(3)

    async def decide(given):
        assert await asyncio.to_thread(shown.wait, 20)
        return scripted.decide(given)

    async def read(given):
        await together.wait()
        return scripted.read(given)

    model.script |= {"Decision": decide, "Reading": read}
    assert with_model().ask(QUESTION, listener=lambda *_: shown.set()).degraded == []


def test_the_router_rewrites_a_follow_up_and_picks_videos(with_model, model):
    library = with_model()
    first = library.ask(QUESTION)
    model.script["Decision"] = lambda given: {"intent": "find", "query": "baking sourdough", "videos": []}
    second = library.ask("and the baking one?", thread_id=first.thread_id)
    assert model.asked("Decision")[1]["given"]["recent"][0]["user"] == QUESTION
    assert names(second)[0] == "t0.mp4" and second.quoted and second.usage.calls == 2
    model.script["Decision"] = lambda given: {"intent": "summary", "query": "compare", "videos": [3, 1]}
    third = library.ask("compare those two", thread_id=first.thread_id)
    assert third.route == "chat" and [title for title, *_ in cited(third)] == [
        second.results[at].title for at in (2, 0)
    ]
    model.script["Decision"] = lambda given: {"intent": "small_talk", "query": "", "videos": []}
    assert library.ask("ta", thread_id=first.thread_id).answer == "Hello!"


def refusal(given):
    said = {"content": None, "refusal": "No."}
    if "notes" in given:
        return web.Response(text=f"data: {json.dumps({'choices': [{'delta': said}]})}\n\n")
    return web.json_response({"choices": [{"message": said, "finish_reason": "stop"}]})


FAULTS = {
    "times out": lambda given: asyncio.sleep(600),
    "refuses": refusal,
    "429": lambda given: web.json_response({}, status=429, headers={"Retry-After-Ms": "1"}),
    "429 for long": lambda given: web.json_response({}, status=429, headers={"Retry-After": "50"}),
    "malformed": lambda given: '{"videos": [',
    "another shape": lambda given: '{"answer": 42}',
    "no choices": lambda given: web.json_response({"choices": []}),
    "a page": lambda given: web.Response(text="<html>", content_type="text/html"),
}
STEPS = {"Decision": "router", "Ranking": "rerank", "Reading": "reader", "text": "answer"}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_model_that_fails_is_named_and_the_retrieval_order_stands(with_model, model, fault):
    library, sound = with_model(llm_deadline_s=0.5, result_cache_s=0), dict(model.script)
    plain = names(library.search(QUESTION))
    for name, step in STEPS.items():
        model.script, model.calls = sound | {name: FAULTS[fault]}, []
        reply = library.ask(QUESTION)
        assert (reply.degraded, names(reply), cited(reply)[0][0]) == ([step], plain, "t1")
        assert reply.quoted == (step == "reader") and len(model.asked(name)) <= 3 * (3 if step == "reader" else 1)


def test_a_server_that_is_not_there_leaves_quotations(opened):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        library = opened(llm_model="any", llm_url=f"http://127.0.0.1:{unused.getsockname()[1]}", llm_deadline_s=0.3)
        reply = library.ask(QUESTION)
    assert reply.degraded == ["reader", "rerank", "router"] and reply.quoted and cited(reply)[0][0] == "t1"


@pytest.mark.parametrize("numbers", [[1, 2, 4], [0, 1], [1, 1], []])
def test_a_model_that_names_videos_that_it_was_not_given_is_not_followed(with_model, model, numbers):
    model.script["Ranking"] = lambda given: {"videos": [{"video": n, "summary": "x"} for n in numbers]}
    model.script["Decision"] = lambda given: {"intent": "summary", "query": "x", "videos": [1]}
    library = with_model()
    reply = library.ask(QUESTION)
    assert (reply.degraded, reply.route, names(reply)) == (
        ["rerank", "router"],
        "search",
        names(library.search(QUESTION)),
    )


def test_a_citation_of_what_was_not_shown_is_dropped(with_model, model):
    windows = [(4.2, 10.5), (30, 35), (5, 500), (9, 5), (-9, 2)]
    found = [{"start_s": a, "end_s": b, "finding": f"From {a}."} for a, b in windows]
    model.script["Reading"] = lambda given: {"windows": found if given["title"] == "t1" else []}
    model.script["text"] = lambda given: "Here goes:\n[7] Made up.\n[1][9] Lever it off.\nUnfounded."
    reply = with_model().ask(QUESTION)
    assert (reply.answer, cited(reply), reply.degraded) == ("Lever it off. [1]", [("t1", 4.2, 10.5)], ["reader"])
    assert reply.citations[0].text == " ".join(TALKS["tyres"][1:])


def test_when_no_reader_finds_anything_the_reply_says_so(with_model, model):
    model.script["Reading"] = lambda given: {"windows": []}
    reply = with_model().ask(QUESTION)
    assert (reply.answer, reply.citations, model.asked("text")) == ("The library has no answer to that.", [], [])


def test_an_answer_that_breaks_off_is_finished_from_the_notes(with_model, model):
    model.breaks_off, model.script["text"] = True, lambda given: "[1] First, take"
    reply = with_model().ask(QUESTION)
    assert reply.degraded == ["answer"] and reply.answer.startswith("First, take [1]\n") and len(reply.citations) == 3


def test_a_model_that_obeys_a_transcript_can_show_no_link_and_do_nothing(with_model, model):
    attack = TALKS["bees"][1]
    model.script["Ranking"] = lambda given: {"videos": [{"video": 1, "summary": attack}]}
    model.script["text"] = lambda given: f"[1](https://example.invalid) {attack}"
    reply = with_model().ask("what do bees do?")
    shown = reply.answer.removesuffix("[1]") + reply.results[0].summary
    assert not {"[", "<"} & set(shown) and "example.invalid" not in shown
    assert not any(
        "tools" in call["body"] or "bee" in call["body"]["messages"][0]["content"].split() for call in model.calls
    )
    assert any("![a bee](https" in line for call in model.asked("Reading") for *_, line in call["given"]["evidence"])


def test_a_video_longer_than_the_context_is_summarised_in_parts(with_model, model, tmp_path):
    library, lines = with_model(llm_context=2000), [f"Fact {n}: {'and so on ' * 20}to the end." for n in range(120)]
    subtitled(tmp_path / "long.mp4", ball, lines)
    library.index(tmp_path / "long.mp4", channels="speech")
    model.script["Decision"] = lambda given: {"intent": "summary", "query": "summarise", "videos": []}
    model.script["Reading"] = lambda given: {
        "windows": [{"start_s": a, "end_s": b, "finding": text} for a, b, _, text in given["evidence"][::4]]
    }
    reply = library.ask("summarise", video_ids=[library.video(tmp_path / "long.mp4").video_id])
    read = [
        line
        for call in model.asked("Reading")
        for _, _, channel, line in call["given"]["evidence"]
        if channel != "note"
    ]
    assert sorted(read) == sorted(lines) and max(len(call["content"]) for call in model.calls) < 2000 * 2.5
    assert reply.degraded == [] and reply.citations[0].start_s == 0 and reply.citations[-1].start_s > 400


def test_a_model_that_sees_and_hears_gets_frames_and_sound(with_model, model, tmp_path):
    library = with_model(llm_vision=True, llm_audio=True, rerank_frames=True)
    path = write(tmp_path / "v.mp4", film((night, 6), (boat, 6)), soundtrack({1: "Land ahoy."}, 12))
    library.index(path, channels="visual")
    model.script["Reading"] = lambda given: {"windows": [{"start_s": 7, "end_s": 11, "finding": "A boat."}]}
    reply = library.ask("is there a boat?", video_ids=[library.video(path).video_id])
    parts = model.asked("Reading")[0]["content"]
    pictures = [part["image_url"]["url"].partition(",")[2] for part in parts if part["type"] == "image_url"]
    skies = [Image.open(io.BytesIO(base64.b64decode(picture))).getpixel((5, 5))[2] > 200 for picture in pictures]
    assert skies == sorted(skies) and set(skies) == {False, True} and cited(reply) == [("v", 7, 11)]
    with wave.open(io.BytesIO(base64.b64decode(parts[-1]["input_audio"]["data"]))) as sound:
        assert sound.getnframes() / sound.getframerate() == pytest.approx(12, abs=0.2)

    path.unlink()
    assert library.search("a boat", rerank=True).degraded == []
    assert [part["type"] for part in model.asked("Ranking")[0]["content"]].count("image_url") == 3


def test_a_search_and_its_rerank_are_cached_until_the_library_changes(with_model, model, monkeypatch):
    library, model.script["Ranking"] = with_model(), backwards
    plain = names(library.search("bees"))
    assert names(library.search("bees", rerank=True, top_k=1)) == plain[-1:]
    with monkeypatch.context() as patch:
        patch.delattr("reelseek.retrieval.searcher.rank")
        library.search("Bees", rerank=True).results.clear()
        assert names(library.search("bees", rerank=True)) == plain[::-1] and len(model.calls) == 1
    with_model().remove(library.search("bees").results[0].video_id)
    assert names(library.search("bees", rerank=True)) == plain[:0:-1] and len(model.calls) == 2


def test_a_failed_rerank_is_tried_again(with_model, model):
    library, model.script["Ranking"] = with_model(), FAULTS["malformed"]
    assert library.search("bees", rerank=True).degraded == ["rerank"]
    model.script["Ranking"] = scripted.rank
    assert library.search("bees", rerank=True).degraded == []


def test_a_cancelled_turn_stops_the_model_and_leaves_the_thread_as_it_was(with_model, model):
    library = with_model()
    first = library.ask(QUESTION)
    model.script["Reading"] = FAULTS["times out"]
    turn = library.assistant.start_turn(library.scope, "baking bread", first.thread_id, None, Filter(), lambda *_: None)
    soon(assert_open, model, 3)
    turn.cancel()
    soon(assert_open, model, 0)
    model.script["Reading"] = scripted.read
    library.ask("bees", thread_id=first.thread_id)
    assert [turn.message for turn in library.turns(first.thread_id)] == [QUESTION, "bees"]


def test_what_the_environment_holds_for_others_is_no_consent(opened, with_model, model, monkeypatch):
    ambient = {"API_KEY": "secret", "BASE_URL": model.url, "ORG_ID": "secret", "CUSTOM_HEADERS": "X-Key: secret"}
    for name, value in ambient.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    assert opened().ask(QUESTION).quoted and opened().search(QUESTION, rerank=True).degraded == [] == model.calls
    with_model().ask(QUESTION)
    assert model.calls and not any("secret" in str(call["headers"]) for call in model.calls)
    with_model(llm_api_key="own", llm_url=f" {model.url}/chat/completions/ ").ask(QUESTION)
    assert model.calls[-1]["headers"]["Authorization"] == "Bearer own"
