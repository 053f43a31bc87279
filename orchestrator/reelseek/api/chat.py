"""The routes of conversations."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from reelseek.api.bodies import ChatBody, Limit
from reelseek.api.guard import Caller
from reelseek.api.problems import CLIENT_LEFT, RETRY_SOON, detail_of, document, json_response, problem, status_of
from reelseek.errors import ReelseekError
from reelseek.library import Library
from reelseek.replies import Reply, Threads
from reelseek.settings import Settings
from reelseek.types import Filter
from reelseek.wire import History, to_json

_KEEP_ALIVE_S = 15
_NOT_HELD_BACK = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


def chat_routes(settings: Settings) -> APIRouter:
    router, running = APIRouter(prefix="/v1", tags=["chat"]), set[asyncio.Future[Reply]]()

    @router.post("/chat", response_model=Reply, responses={200: {"content": {"text/event-stream": {}}}})
    async def chat(library: Caller, body: ChatBody, request: Request) -> Response:
        """Answer a message from the videos, with citations. With `stream`, as server-sent events."""
        if len(running) >= settings.max_searches:
            return problem(429, f"{len(running)} turns are under way, the most that max_searches allows.", RETRY_SOON)
        turn = _Turn(library, body, request)
        running.add(turn.reply)
        turn.reply.add_done_callback(running.discard)
        # A stream begins with its first event, so that what fails before that still has a status.
        if first := await turn.events.get():
            return StreamingResponse(turn.stream(first), headers=_NOT_HELD_BACK, media_type="text/event-stream")
        return Response(status_code=CLIENT_LEFT) if turn.reply.cancelled() else json_response(turn.reply.result())

    @router.get("/threads", response_model=Threads)
    def threads(library: Caller, limit: Limit = 100, cursor: str | None = None) -> Response:
        """The caller's own, the newest first."""
        return json_response(library.threads(limit=limit, cursor=cursor))

    @router.get("/threads/{thread_id}", response_model=History)
    def thread(library: Caller, thread_id: str) -> Response:
        return json_response(History(thread_id, library.turns(thread_id)))

    @router.delete("/threads/{thread_id}", status_code=204)
    def delete_thread(library: Caller, thread_id: str) -> None:
        library.delete_thread(thread_id)

    return router


class _Turn:
    """A turn that ends when its client leaves. Its events end with None."""

    def __init__(self, library: Library, body: ChatBody, request: Request) -> None:
        loop = asyncio.get_running_loop()
        self.events: asyncio.Queue[bytes | None] = asyncio.Queue()

        def listener(name: str, data: object) -> None:
            if body.stream:
                loop.call_soon_threadsafe(self.events.put_nowait, _event(name, data))

        wanted = body.filter.as_filter() if body.filter else Filter()
        turn = library.assistant.start_turn(
            library.scope, body.message, body.thread_id, body.video_ids, wanted, listener
        )
        self.reply, self._request = asyncio.wrap_future(turn), request
        leaving = asyncio.ensure_future(request.receive())  # the body has been read, so only a disconnection can come
        leaving.add_done_callback(lambda _: self.reply.cancel())
        self.reply.add_done_callback(lambda _: leaving.cancel())
        self.reply.add_done_callback(lambda _: self.events.put_nowait(None))

    async def stream(self, event: bytes | None) -> AsyncIterator[bytes]:
        while event:
            yield event
            event = format_sse_event(comment="working")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_KEEP_ALIVE_S):
                    event = await self.events.get()
        if not self.reply.cancelled():
            try:
                yield _event("done", self.reply.result())
            except ReelseekError as error:
                yield _event("error", document(status_of(error), detail_of(self._request, error)))


def _event(name: str, data: object) -> bytes:
    return format_sse_event(data_str=to_json(data), event=name)
