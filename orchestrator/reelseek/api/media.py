"""The routes that send a video's own pictures and sound."""

import asyncio
import contextlib
import mimetypes
import os
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import anyio.from_thread
import anyio.to_thread
from cachetools import LRUCache
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from reelseek.api.guard import Caller
from reelseek.api.problems import CLIENT_LEFT, RETRY_SOON, json_response
from reelseek.api.videos import VideoId
from reelseek.media.clips import stream_type
from reelseek.media.original import LARGEST_FRAME, Original

_BLOCK = 1 << 19
_THUMBNAIL_BYTES = 32 << 20
_DECODERS = min(max(os.cpu_count() or 1, 2), 8)
_MOST_CONVERSIONS = 16
_LONGEST_CLIP_S = 3600
_RANGE = re.compile(r"bytes=(\d{1,18})?-(\d{1,18})?", re.ASCII)
_BINARY: dict[str, Any] = {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
_KEEP = {"Cache-Control": "private, max-age=3600"}

Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False, examples=[2.5])]


def _original(library: Caller, video_id: VideoId) -> Original:
    return library.original(video_id)


Playable = Annotated[Original, Depends(_original)]


@dataclass(frozen=True)
class Playback:
    direct: bool
    """Whether a browser may be able to play `media` as it is."""
    stream_type: str


class _Sent(StreamingResponse):
    """Closes its source as soon as the client leaves, where Starlette would leave that to the garbage collector."""

    def __init__(self, blocks: Generator[bytes], first: bytes = b"", **options: Any) -> None:
        async def read() -> AsyncIterator[bytes]:
            yield first
            while (block := await anyio.to_thread.run_sync(next, blocks, None)) is not None:
                yield block

        super().__init__(read(), **options)
        self.ended = contextlib.ExitStack()
        self.ended.callback(blocks.close)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.ended:
            await super().__call__(scope, receive, send)


def media_routes() -> APIRouter:
    router = APIRouter(prefix="/v1/videos/{video_id}", tags=["media"], default_response_class=Response)
    thumbnails = LRUCache[tuple[str, float | None, int], bytes](_THUMBNAIL_BYTES, getsizeof=len)
    decoders, conversions = asyncio.Semaphore(_DECODERS), set[object]()

    async def converted(make: Callable[[contextlib.ExitStack], _Sent]) -> Response:
        if len(conversions) >= _MOST_CONVERSIONS:
            raise HTTPException(429, f"the server converts at most {_MOST_CONVERSIONS} videos at once.", RETRY_SOON)
        with contextlib.ExitStack() as held:
            conversions.add(held)
            held.callback(conversions.discard, held)
            response = await anyio.to_thread.run_sync(make, held)
            response.ended.enter_context(held.pop_all())
        return response

    @router.get("/thumbnail", responses={200: {"content": {"image/jpeg": {}}}})
    async def thumbnail(
        request: Request,
        video: Playable,
        time_s: Annotated[float | None, Query(ge=0, allow_inf_nan=False, examples=[2.5])] = None,
        side: Annotated[int, Query(ge=16, le=LARGEST_FRAME)] = 480,
    ) -> Response:
        """The picture at `time_s`, or else one from near the start, at most `side` pixels across."""
        if not (jpeg := thumbnails.get(key := (video.version, time_s, side))):
            async with decoders:
                if await request.is_disconnected():  # as when the user has typed on
                    return Response(status_code=CLIENT_LEFT)
                at_s = min(video.media.duration_s / 3, 10) if time_s is None else time_s
                jpeg = thumbnails[key] = await anyio.to_thread.run_sync(video.frame, at_s, side)
        return Response(jpeg, headers=_KEEP, media_type="image/jpeg")

    @router.head("/media", include_in_schema=False)
    @router.get("/media", responses={200: _BINARY, 206: _BINARY})
    async def media(
        request: Request,
        video: Playable,
        range: Annotated[str, Header(examples=["bytes=0-1023"])] = "",
        if_range: Annotated[str | None, Header()] = None,
    ) -> Response:
        """The file as it is, or one range of its bytes."""
        headers = {"Cache-Control": "private, no-cache", "Accept-Ranges": "bytes", "ETag": f'"{video.version}"'}
        headers |= _named(video.path.name, "inline")
        first, end = (asked := _part(range if if_range in (None, headers["ETag"]) else "", video.size)) or (
            0,
            video.size,
        )
        headers["Content-Length"] = str(end - first)
        headers |= {"Content-Range": f"bytes {first}-{end - 1}/{video.size}"} if asked else {}
        # Whatever an upload was called, it is never sent as a page.
        kind = mimetypes.guess_type(f"file{video.path.suffix}")[0] or ""
        kind = kind if kind.startswith(("video/", "audio/")) else "application/octet-stream"
        blocks = _blocks(video.path, first, end if request.method == "GET" else first)
        return _Sent(blocks, status_code=206 if asked else 200, headers=headers, media_type=kind)

    @router.get("/playback", responses={200: {"model": Playback}}, response_class=JSONResponse)
    async def playback(video: Playable) -> Response:
        """Whether to play `media` or `stream`, and the latter's type for a MediaSource."""
        async with decoders:
            direct = await anyio.to_thread.run_sync(video.browsers_play)
        return json_response(Playback(direct, stream_type(video.media)))

    @router.get("/stream", responses={200: _BINARY})
    async def stream(video: Playable, start_s: Seconds = 0) -> Response:
        """From `start_s` to the end as fragmented MP4, converted as it is read."""

        def make(held: contextlib.ExitStack) -> _Sent:
            blocks = video.stream(video.span(start_s, video.media.duration_s))
            return _Sent(blocks, next(blocks), media_type=stream_type(video.media), headers={"X-Accel-Buffering": "no"})

        return await converted(make)

    @router.get("/clip", responses={200: _BINARY})
    async def clip(request: Request, video: Playable, start_s: Seconds, end_s: Seconds) -> Response:
        """An MP4 file to download, exact to the frame."""
        span = video.span(start_s, end_s)
        if span.length_s > _LONGEST_CLIP_S:
            raise HTTPException(400, f"a clip may last {_LONGEST_CLIP_S} s. The whole file is at `media`.")

        def reached(_: float) -> None:
            if anyio.from_thread.run(request.is_disconnected):
                raise ClientDisconnect

        def make(held: contextlib.ExitStack) -> _Sent:
            video.clip(span, file := Path(held.enter_context(tempfile.TemporaryDirectory()), "clip"), reached)
            headers = {"Content-Length": str(size := file.stat().st_size)} | _named(video.clip_name(span), "attachment")
            return _Sent(_blocks(file, 0, size), headers=headers, media_type=stream_type(video.media).partition(";")[0])

        return await converted(make)

    return router


def _part(header: str, size: int) -> tuple[int, int] | None:
    """The first byte asked for, and the one after the last. A form that players do not send asks for it all."""
    first, last = asked.groups() if (asked := _RANGE.fullmatch(header)) else (None, None)
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    start, end = (int(first), min(int(last or size) + 1, size)) if first else (max(size - int(last or 0), 0), size)
    if start >= size:
        raise HTTPException(416, f"the file has {size} bytes.", {"Content-Range": f"bytes */{size}"})
    return start, end


def _blocks(path: Path, first: int, end: int) -> Generator[bytes]:
    """Starlette's FileResponse would not read from S3."""
    with path.open("rb") as file:
        file.seek(first)
        while block := file.read(min(_BLOCK, end - file.tell())):
            yield block


def _named(name: str, disposition: str) -> dict[str, str]:
    return {"Content-Disposition": f"{disposition}; filename*=utf-8''{quote(name, safe='', errors='replace')}"}
