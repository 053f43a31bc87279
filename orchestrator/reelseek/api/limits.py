"""How much a caller may send, and how often. Starlette's own limit would not name itself in a problem document."""

import time
from collections import Counter

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reelseek.api.problems import RETRY_SOON, problem
from reelseek.settings import Settings

MOST_BODY_BYTES = 64_000_000


class RateLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._most = app, settings.max_requests_per_s
        self._second, self._counts = 0, Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http" and scope["path"] not in ("/healthz", "/readyz"):
            if self._second != (second := int(time.monotonic())):
                self._second, self._counts = second, Counter()
            self._counts[caller := (scope.get("client") or [""])[0]] += 1
            if self._counts[caller] > self._most:
                detail = f"one address may send {self._most} requests a second (max_requests_per_s)."
                answer = problem(429, detail, RETRY_SOON)
        await answer(scope, receive, send)


class SizeLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, most_gb = app, settings.max_upload_gb
        self._upload = most_gb * 1e9, f"an upload may have {most_gb:g} GB (max_upload_gb)."
        self._other = MOST_BODY_BYTES, f"a request's body may have {MOST_BODY_BYTES / 1e6:g} MB."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        left, detail = self._upload if scope["path"] == "/v1/videos" else self._other
        if int(Headers(scope=scope).get("content-length", 0)) > left:
            return await problem(413, detail)(scope, receive, send)

        async def counted() -> Message:
            nonlocal left
            message = await receive()
            if (left := left - len(message.get("body", b""))) < 0:
                raise HTTPException(413, detail)
            return message

        return await self._app(scope, counted, send)
