"""Threads of conversation with a library. Everything here runs in the library's background loop."""

import asyncio
import contextlib
import json
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from typing import Any

import langsmith
from langchain_core.runnables import RunnableConfig
from pydantic import TypeAdapter

from reelseek.agents.graph import build
from reelseek.agents.state import Desk, Request
from reelseek.errors import NotFoundError, UsageError
from reelseek.replies import Listener, Reply, Thread, Threads, Turn
from reelseek.store import videos
from reelseek.store.threads import open_saver, storage_errors
from reelseek.text import fold, shortened, tidy

_LONGEST_MESSAGE = 2000
_MOST_PICKED = 20
_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)
_TURN = TypeAdapter(Turn)


class Conversations:
    def __init__(self, desk: Desk, resources: contextlib.AsyncExitStack) -> None:
        self._desk, self._resources = desk, resources
        self._graph: Any = None
        self._opening = asyncio.Lock()

    async def turn(self, message: str, thread_id: str | None, video_ids: Sequence[str], listener: Listener) -> Reply:
        message = tidy(message)
        if not fold(message):
            raise UsageError("the message is empty.")
        if len(message) > _LONGEST_MESSAGE:
            raise UsageError(f"the message has {len(message)} characters; the most is {_LONGEST_MESSAGE}.")
        thread = uuid.uuid4().hex if thread_id is None else thread_id
        config, picked = _config(thread), await asyncio.to_thread(self._picked, video_ids) if video_ids else []
        request = Request(self._desk, thread, message, picked, listener)
        request.search(message, picked)  # most messages are searches, so it does not wait for the router
        try:
            async with self._opened() as graph:
                if thread_id is None or not await graph.checkpointer.aget_tuple(config):
                    config["metadata"] = {"opens": "yes", "title": shortened(message, 80)}
                # LangSmith would send every turn away if its variables happened to be set.
                with langsmith.tracing_context(enabled=False):
                    state = await graph.ainvoke({}, config, context=request, durability="exit")
        finally:
            await request.end()
        return _turn(state["memory"]["last"]).reply

    async def threads(self, limit: int, cursor: str | None) -> Threads:
        """The newest first."""
        if limit < 1:
            raise UsageError(f"limit is {limit}; it must be 1 or more.")
        if cursor and not _ID.fullmatch(cursor):
            raise UsageError("the cursor is not one that a listing returned.")
        before: RunnableConfig | None = {"configurable": {"checkpoint_id": cursor}} if cursor else None
        async with self._opened() as graph:
            firsts = graph.checkpointer.alist(None, filter={"opens": "yes"}, before=before, limit=limit + 1)
            found = [saved async for saved in firsts]
        page = {saved.config["configurable"]["thread_id"]: saved for saved in found[:limit]}
        threads = [Thread(thread, saved.metadata["title"], saved.checkpoint["ts"]) for thread, saved in page.items()]
        return Threads(threads, found[limit - 1].checkpoint["id"] if len(found) > limit else None)

    async def turns(self, thread_id: str) -> list[Turn]:
        async with self._opened() as graph:
            saved = [one.checkpoint["channel_values"] async for one in graph.checkpointer.alist(_config(thread_id))]
        if not saved:
            raise NotFoundError(f"there is no thread {thread_id}. `reelseek threads` shows them all.")
        # A turn that was cut short leaves the memory as it was.
        memories = [values["memory"] for values in reversed(saved) if "memory" in values]
        return [_turn(last) for _, last in dict.fromkeys((memory["turns"], memory["last"]) for memory in memories)]

    async def delete(self, thread_id: str) -> None:
        await self.turns(thread_id)
        async with self._opened() as graph:
            await graph.checkpointer.adelete_thread(thread_id)

    @contextlib.asynccontextmanager
    async def _opened(self) -> AsyncIterator[Any]:
        with storage_errors(self._desk.catalog):
            async with self._opening:
                if self._graph is None:
                    saver = open_saver(self._desk.catalog, self._desk.settings)
                    self._graph = build(await self._resources.enter_async_context(saver))
            yield self._graph

    def _picked(self, video_ids: Sequence[str]) -> list[str]:
        wanted = list(dict.fromkeys(map(tidy, video_ids)))
        if len(wanted) > _MOST_PICKED:
            raise UsageError(f"{len(wanted)} videos are picked; the most is {_MOST_PICKED}.")
        with self._desk.catalog.read() as connection:
            known = {video.video_id for video in videos.by_id(connection, wanted)}
        if unknown := [video_id for video_id in wanted if video_id not in known]:
            raise NotFoundError(f"no video has the id {shortened(unknown[0], 80)!r}.")
        return wanted


def _config(thread_id: str) -> RunnableConfig:
    if not _ID.fullmatch(thread_id):
        raise UsageError("a thread's id is up to 128 letters, digits, dots, dashes and underscores.")
    return {"configurable": {"thread_id": thread_id}}


def _turn(stored: str) -> Turn:
    return _TURN.validate_python(json.loads(stored))
