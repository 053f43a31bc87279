"""The last node: the answer with its citations, and what the thread remembers of the turn."""

import asyncio
import functools
from collections.abc import Sequence

from langgraph.runtime import Runtime

from reelseek.agents import quoting
from reelseek.agents.reader import Reader
from reelseek.agents.state import MOST_VIDEOS, Memory, Request, Routing, State
from reelseek.agents.steps import Note, Steps
from reelseek.llm import content
from reelseek.llm.client import LanguageModelError
from reelseek.replies import Context, Reply, Turn
from reelseek.store.catalog import contents, videos
from reelseek.text import shortened
from reelseek.types import Hit, Results, Video

_NOTHING = Results([], confident=False, degraded=[])
_SMALL_TALK = "I am here whenever you want to find a moment in your videos, or ask about one."
_NO_ANSWER = {
    "search": "The library has no answer to that.",
    "chat": "The videos that you mean have no answer to that.",
    "degraded": "I found no answer, but part of the library could not be searched. Try again shortly.",
    "gone": "The videos that you mean are no longer in the library.",
}


async def chat(state: State, runtime: Runtime[Request]) -> State:
    request, routing, memory = runtime.context, state["routing"], state["memory"]
    found = state["found"] if routing.route == "search" else _NOTHING
    request.announce(found)
    steps, quoted = _steps(request, None), False
    if routing.intent == "small_talk":
        await _small_talk(request, steps)
    elif routing.missing:
        steps.say(f"There is no result {routing.missing}: the last search gave {len(memory.shown)}.")
    else:
        steps, quoted = await _answer(request, routing, found)
    request.listener("citations", {"citations": steps.citations})

    results, account = list(map(quoting.as_result, found.results)), request.account
    degraded = sorted(account.degraded)
    reply = Reply(
        request.thread_id, routing.route, steps.text, results, steps.citations, quoted, degraded, account.usage
    )
    return {"turn": Turn(request.message, reply), "context": _next_context(memory, routing, reply)}


async def _small_talk(request: Request, steps: Steps) -> None:
    if request.desk.models.model("answer"):
        await _write(request, steps, "small_talk", content.data(message=request.message))
    if not steps.text:
        steps.say(_SMALL_TALK)


async def _answer(request: Request, routing: Routing, found: Results) -> tuple[Steps, bool]:
    """The answer, and whether it is quoted."""
    summarise = routing.intent == "summary"
    if routing.videos and not summarise:
        found = await request.search(routing.query, routing.videos)
    request.account.degraded.update(found.degraded)
    good = [hit for hit in found.results if hit.is_good]
    wanted = routing.videos or [hit.video_id for hit in (good[:1] if summarise else found.results[:MOST_VIDEOS])]
    chosen = await asyncio.to_thread(videos.by_id, request.desk.catalog, request.scope, wanted)

    reads = bool(request.desk.models.model("reader")) and (routing.intent != "find" or bool(routing.videos))
    if reads and (notes := await _read(request, routing, chosen, found.results)):
        return await _merged(request, routing, notes), False
    steps = _steps(request, [])
    if not reads or "reader" in request.account.degraded:
        steps.add(await asyncio.to_thread(_quotations, request, routing, chosen, found.results))
    if not steps.text:
        unsearched = set(found.degraded) - {"rerank"}
        steps.say(_NO_ANSWER["gone" if routing.videos and not chosen else "degraded" if unsearched else routing.route])
    return steps, bool(steps.citations)


async def _read(request: Request, routing: Routing, chosen: Sequence[Video], hits: Sequence[Hit]) -> list[Note]:
    matched = {hit.video_id: hit for hit in hits}
    readers = [Reader(request, routing, video, matched.get(video.video_id)) for video in chosen]
    taken = await asyncio.gather(*(reader.notes(request.desk.models.room_bytes // len(readers)) for reader in readers))
    return [note for notes in taken for note in notes]


async def _merged(request: Request, routing: Routing, notes: Sequence[Note]) -> Steps:
    steps = _steps(request, notes)
    listed = [
        {"note": number, "video": shortened(note.citation.title, 80), "text": note.text}
        for number, note in enumerate(notes, 1)
    ]
    await _write(request, steps, "merge", content.data(request=routing.query, notes=listed))
    if "answer" in request.account.degraded:
        steps.add([note for note in notes if note.citation not in steps.citations])
    return steps


async def _write(request: Request, steps: Steps, prompt: str, asked: content.Part) -> None:
    try:
        try:
            await request.desk.models.write(prompt, [asked], request.account, steps.write)
        finally:
            steps.close()
        if not steps.text:
            raise LanguageModelError("the model wrote nothing that could be used.")
    except LanguageModelError as error:
        request.account.failed("answer", error)


def _quotations(request: Request, routing: Routing, chosen: Sequence[Video], hits: Sequence[Hit]) -> list[Note]:
    sentences = functools.partial(contents.sentences, request.desk.catalog, request.scope)
    if routing.intent != "summary":
        return quoting.answer(sentences, hits, each=bool(routing.videos))
    count = 4 if len(chosen) == 1 else 2
    return [note for video in chosen for note in quoting.summary(sentences(video.video_id), video, count)]


def _steps(request: Request, notes: Sequence[Note] | None) -> Steps:
    return Steps(lambda text: request.listener("token", {"text": text}), notes)


def _next_context(memory: Memory, routing: Routing, reply: Reply) -> Context:
    if reply.route == "search":
        shown = [result.video_id for result in reply.results]
        return Context(routing.query, shown, focus=[citation.video_id for citation in reply.citations[:1]])
    return Context(memory.query, [video_id for video_id, _ in memory.shown], routing.videos or memory.focus)
