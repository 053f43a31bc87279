"""The router: is a message a new search, a follow-up on what was shown, or small talk?"""

import asyncio
import contextlib
import copy

from langgraph.runtime import Runtime

from reelseek.agents.references import Mentions, mentions
from reelseek.agents.state import MOST_VIDEOS, Intent, Memory, Request, Routing, State
from reelseek.errors import ModelError, ReelseekError
from reelseek.llm import content
from reelseek.llm.client import Account, LanguageModelError, Shape
from reelseek.text import fold
from reelseek.types import Results


class Decision(Shape):
    intent: Intent
    query: str
    videos: list[int]


async def route(state: State, runtime: Runtime[Request]) -> State:
    """The embeddings' guess decides whether the search that is under way is shown while a model thinks."""
    request, memory = runtime.context, state["memory"]
    found, guessing = None, Account()
    async with asyncio.TaskGroup() as tasks:
        thinking = tasks.create_task(_decided(request, memory))
        with contextlib.suppress(ReelseekError):  # it is raised again if the turn needs the search
            found = await asyncio.shield(request.search(request.message, request.video_ids))
        guess = await _guessed(request, memory, found, guessing)
        if found and guess.route == "search" and guess.query == request.message:
            request.announce(found)
    routing = thinking.result()
    if routing is None:
        routing = guess
        request.account.degraded |= guessing.degraded
    return {"routing": copy.replace(routing, videos=request.video_ids, missing=None) if request.video_ids else routing}


async def _decided(request: Request, memory: Memory) -> Routing | None:
    if not request.desk.models.model("router"):
        return None
    numbered = dict(enumerate(memory.shown, 1))
    asked = content.data(
        recent=[{"user": message, "assistant": answer} for message, answer in memory.recent],
        shown=[{"number": number, "title": title} for number, (_, title) in numbered.items()],
        focus=[number for number, (video, _) in numbered.items() if video in memory.focus],
        message=request.message,
    )
    try:
        decision = await request.desk.models.ask("router", "route", [asked], Decision, request.account)
        if set(decision.videos) - numbered.keys():
            raise LanguageModelError("the model named a video that was not shown.")
    except LanguageModelError as error:
        request.account.failed("router", error)
        return None
    query = decision.query if fold(decision.query) else request.message
    return Routing(decision.intent, query, [numbered[number][0] for number in dict.fromkeys(decision.videos)])


async def _guessed(request: Request, memory: Memory, found: Results | None, account: Account) -> Routing:
    message, picked = request.message, request.video_ids
    try:
        kind = await request.desk.intents.kind(
            request.scope, message, follows=bool(picked or memory.shown or memory.focus)
        )
    except ModelError as error:
        account.failed("router", error)
        kind = "search"
    intent: Intent = "small_talk" if kind == "small_talk" else "summary" if "summary" in kind else "question"
    named, best = mentions(message), found.results[0].video_id if found and found.confident else None
    # The encoder hears mostly a message's topic, so where its best match lies says more.
    if kind == "search" and named.points and not (named.numbers or named.several) and best in memory.focus:
        kind = "about"
    elif kind == "about" and not named.points and best and best not in _meant(named, memory):
        kind = "search"
    if picked or kind in ("search", "search_summary", "small_talk"):
        return Routing(intent, message, picked)
    if kind == "refine":
        return Routing(intent, f"{memory.query} {message}".strip())
    if missing := [number for number in named.numbers if number > len(memory.shown)]:
        return Routing(intent, message, missing=missing[0])
    return Routing(intent, named.rest or message, _meant(named, memory))


def _meant(named: Mentions, memory: Memory) -> list[str]:
    shown, focus = [video for video, _ in memory.shown], memory.focus
    if named.numbers and shown:
        chosen = [shown[number - 1 if number > 0 else number] for number in named.numbers if number <= len(shown)]
        return list(dict.fromkeys([*(focus[:1] if named.compares and len(chosen) == 1 else []), *chosen]))
    if named.several:
        return focus if len(focus) > 1 or not shown else shown[: min(named.several, MOST_VIDEOS)]
    return focus or shown[:1]
