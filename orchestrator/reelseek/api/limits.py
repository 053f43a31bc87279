"""How much a caller may send, and how often. Starlette's own limit would not name itself in a problem document."""

import re
import time
from collections import Counter

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reelseek.api.problems import RETRY_SOON, problem
from reelseek.settings import Settings

MOST_BODY_BYTES = 64_000_000

_MOST_JSON_BYTES = 2_000_000
_TOO_MUCH_JSON = f"apart from a search's image, a request's body may have {_MOST_JSON_BYTES / 1e6:g} MB."
_MOST_VALUES = 40_000
_IMAGE = re.compile(rb'"image"\s*+:\s*+"[\w+/=\\ -]*+"')
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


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
        self._search = MOST_BODY_BYTES, f"a request's body may have {MOST_BODY_BYTES / 1e6:g} MB."
        self._other = _MOST_JSON_BYTES, _TOO_MUCH_JSON

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_upload = scope["path"] == "/v1/videos"
        left, detail = self._upload if is_upload else self._search if scope["path"] == "/v1/search" else self._other
        if int(Headers(scope=scope).get("content-length", 0)) > left:
            return await problem(413, detail)(scope, receive, send)
        body = bytearray()

        async def counted() -> Message:
            nonlocal left
            message = await receive()
            if (left := left - len(block := message.get("body", b""))) < 0:
                raise HTTPException(413, detail)
            if not is_upload:
                body.extend(block)
                if not message.get("more_body"):
                    _require_modest(body)
                    body.clear()
            return message

        return await self._app(scope, counted, send)


def _require_modest(body: bytearray) -> None:
    """Parsed and checked, each value of JSON takes a hundred times its bytes. So they are counted first."""
    if len(body) <= _MOST_VALUES:
        return
    start, end = image.span() if (image := _IMAGE.search(body)) else (0, 0)
    if len(body) - (end - start) > _MOST_JSON_BYTES:
        raise HTTPException(413, _TOO_MUCH_JSON)
    rest = body[:start] + body[end:]
    is_utf8 = b"\0" not in rest  # in UTF-16 and UTF-32, a quote's byte need not be a quote
    outline = _STRING.sub(b"", rest) if is_utf8 else rest
    if sum(map(outline.count, b",[{")) > _MOST_VALUES:
        raise HTTPException(413, f"a request's JSON may have {_MOST_VALUES:,} values.")
