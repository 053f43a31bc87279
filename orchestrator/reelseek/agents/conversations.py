"""A turn of a conversation, in the background loop: recall the thread, run the graph, and store the reply."""

import asyncio
import re
import uuid
from collections.abc import Sequence

import langsmith

from reelseek.agents.graph import build
from reelseek.agents.memory import PassingThreads, StoredThreads
from reelseek.agents.state import Desk, Memory, Request
from reelseek.core.scope import Scope
from reelseek.errors import NotFoundError, UsageError
from reelseek.replies import Listener, Reply
from reelseek.store.catalog import videos
from reelseek.text import fold, shortened, tidy
from reelseek.types import Filter

_LONGEST_MESSAGE = 2000
_MOST_PICKED = 20
_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)


class Conversations:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._graph = desk, build()
        self._threads = PassingThreads() if desk.catalog.is_read_only else StoredThreads(desk.catalog)

    async def turn(
        self,
        scope: Scope,
        message: str,
        thread_id: str | None,
        video_ids: Sequence[str] | None,
        wanted: Filter,
        listener: Listener,
    ) -> Reply:
        message = _checked_message(message)
        if thread_id is not None and not _ID.fullmatch(thread_id):
            raise UsageError("a thread's id is up to 128 letters, digits, dots, dashes and underscores.")
        picked = await asyncio.to_thread(self._picked, scope, video_ids) if video_ids else []
        # The filter's collections bind follow-ups too, and an empty list of videos leaves none to ask about.
        narrowed = scope.narrowed(collections=wanted.collections, video_ids=video_ids)
        request = Request(self._desk, narrowed, wanted, thread_id or uuid.uuid4().hex, message, picked, listener)
        request.search(message, picked)  # most messages are searches, so it does not wait for the router
        try:
            memory = await asyncio.to_thread(self._recall, narrowed, thread_id) if thread_id else Memory()
            # LangSmith would send every turn away if its variables happened to be set.
            with langsmith.tracing_context(enabled=False):
                state = await self._graph.ainvoke({"memory": memory}, context=request)
        finally:
            await request.end()
        await asyncio.to_thread(self._threads.append, scope, state["turn"], state["context"])
        reply: Reply = state["turn"].reply
        return reply

    def _recall(self, scope: Scope, thread_id: str) -> Memory:
        turns, context = self._threads.latest(scope, thread_id)
        titles = {video.video_id: video.title for video in videos.by_id(self._desk.catalog, scope, context.shown)}
        return Memory(
            query=context.query,
            shown=[(video_id, shortened(titles.get(video_id, ""), 80)) for video_id in context.shown],
            focus=context.focus,
            recent=[(shortened(turn.message, 300), shortened(turn.reply.answer, 300)) for turn in turns],
        )

    def _picked(self, scope: Scope, video_ids: Sequence[str]) -> list[str]:
        wanted = list(dict.fromkeys(map(tidy, [video_ids] if isinstance(video_ids, str) else video_ids)))
        if len(wanted) > _MOST_PICKED:
            raise UsageError(f"{len(wanted)} videos are picked; the most is {_MOST_PICKED}.")
        known = {video.video_id for video in videos.by_id(self._desk.catalog, scope, wanted)}
        if unknown := [video_id for video_id in wanted if video_id not in known]:
            raise NotFoundError(f"no video has the id {shortened(unknown[0], 80)!r}.")
        return wanted


def _checked_message(message: str) -> str:
    message = tidy(message)
    if not fold(message):
        raise UsageError("the message is empty.")
    if len(message) > _LONGEST_MESSAGE:
        raise UsageError(f"the message has {len(message)} characters; the most is {_LONGEST_MESSAGE}.")
    return message
