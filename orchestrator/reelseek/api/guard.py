"""Who may call the server."""

import hmac
import ipaddress

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from reelseek.api.problems import problem

_OPEN_PATHS = ("/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """With a key, callers must show it. Without, only this machine's own programs and pages get an answer."""

    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self._app, self._api_key = app, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if self._api_key:
            shown = headers.get("authorization", "").encode("latin-1")
            scheme, _, key = shown.partition(b" ")
            if path in _OPEN_PATHS or (
                scheme.lower() == b"bearer" and hmac.compare_digest(key, self._api_key.encode())
            ):
                return None
            return problem(401, "send the API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})
        # A web page can point its own domain at 127.0.0.1, or post to it; Host and Origin give it away.
        host = headers.get("host", "")
        if not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return problem(403, "without an API key, the server answers only as localhost. Set REELSEEK_API_KEY.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return problem(403, "pages from other origins may not call this server.")
        return None
