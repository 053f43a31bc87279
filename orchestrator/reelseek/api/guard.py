"""Who may call the server, and what for."""

import hmac
import ipaddress

from fastapi import Response
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from reelseek.api.problems import problem
from reelseek.settings import Settings

COOKIE = "reelseek-media"

_OPEN_PATHS = ("/", "/healthz", "/readyz")
_PAGE_FILES = "/page/"
_LOOKS = ("GET", "HEAD")
_READERS_USE = ("/v1/search", "/v1/chat", "/v1/threads/", "/v1/session")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """With keys, callers must show one. Without, only this machine's own programs and pages get an answer.

    It puts `may_write` in the scope, and `ticket`: what the page's pictures and players, which can send no header,
    show in a cookie instead of the key.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        given = {False: settings.api_key, True: settings.write_api_key}
        self._app = app
        self._writes = {key.get_secret_value().encode(): writes for writes, key in given.items() if key}
        self._tickets = {key: hmac.new(key, b"reelseek media", "sha256").hexdigest() for key in self._writes}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        check = self._by_key if self._writes else self._by_origin
        refusal = check(HTTPConnection(scope), scope["method"], scope["path"]) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _by_key(self, request: HTTPConnection, method: str, path: str) -> Response | None:
        if path in _OPEN_PATHS or path.startswith(_PAGE_FILES):
            return None
        scheme, _, shown = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
        for key, writes in self._writes.items():
            if scheme.lower() == b"bearer" and hmac.compare_digest(shown, key):
                request.scope.update(may_write=writes, ticket=self._tickets[key])
                if writes or method in _LOOKS or path.startswith(_READERS_USE):
                    return None
                return problem(403, "this key only reads. Changing the library takes the REELSEEK_WRITE_API_KEY.")
        if method in _LOOKS and path.startswith("/v1/videos/") and not _is_from_elsewhere(request):
            ticket = request.cookies.get(COOKIE, "").encode()
            if any(hmac.compare_digest(ticket, known.encode()) for known in self._tickets.values()):
                return None
        return problem(401, "send the API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})

    def _by_origin(self, request: HTTPConnection, method: str, path: str) -> Response | None:
        # A web page can point its own domain at 127.0.0.1, or post to it; Host and Origin give it away.
        host = request.headers.get("host", "")
        if not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
            return problem(403, "without an API key, the server answers only as localhost. Set REELSEEK_API_KEY.")
        is_link = method in _LOOKS and path == "/"
        if request.headers.get("origin", f"http://{host}") != f"http://{host}" or (
            _is_from_elsewhere(request) and not is_link
        ):
            return problem(403, "pages from other origins may not call this server.")
        request.scope["may_write"] = True
        return None


def _is_from_elsewhere(request: HTTPConnection) -> bool:
    """A picture or a player on another site's page sends no Origin."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
