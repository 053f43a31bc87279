"""Who is calling, and the scope that gives them."""

import asyncio
import copy
import hmac
import ipaddress
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request, Response
from starlette import types as asgi
from starlette.requests import HTTPConnection

from reelseek.api.problems import RETRY_SOON, problem
from reelseek.core.scope import WHOLE_LIBRARY, Scope
from reelseek.errors import StorageError
from reelseek.library import Library
from reelseek.store.catalog import keys

COOKIE = "reelseek-media"

_READER = copy.replace(WHOLE_LIBRARY, caller="settings:read", may_write=False)
_OPEN_PATHS = ("/", "/healthz", "/readyz")
_PAGE_FILES = "/page/"
_LOOKS = ("GET", "HEAD")
_READERS_USE = ("/v1/search", "/v1/chat", "/v1/threads/", "/v1/session")


async def _callers_library(request: Request) -> Library:
    library: Library = request.scope["library"]
    return library


Caller = Annotated[Library, Depends(_callers_library)]
"""The library as the caller may use it. Routes are given no other."""


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


def needs_keys(library: Library) -> bool:
    settings = library.settings
    return bool(settings.api_key or settings.write_api_key) or keys.any_made(library.catalog)


class Guard:
    """With keys, callers must show one. Without, only this machine's own programs and pages get an answer.

    It gives the request the caller's `library`, and a `ticket`: what the page's pictures and players, which can send no
    header, show in a cookie instead of the key.
    """

    def __init__(self, app: asgi.ASGIApp, library: Library, roots: Iterable[Path]) -> None:
        settings = library.settings
        given = ((settings.api_key, _READER), (settings.write_api_key, WHOLE_LIBRARY))
        self._app, self._library = app, library
        self._roots, self._uploads = tuple(roots), tuple(filter(None, [settings.upload_folder]))
        self._secrets = {key.get_secret_value().encode(): scope for key, scope in given if key}
        self._tickets = {keys.ticket_for(secret).encode(): scope for secret, scope in self._secrets.items()}
        self._needs_keys = needs_keys(library)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        refusal = await self._refusal(HTTPConnection(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        is_open = path in _OPEN_PATHS or path.startswith(_PAGE_FILES)
        if path == "/healthz" and not _foreign(request):  # it answers even while the catalog hangs
            return None
        try:
            # A key may be made at any time. Once there has been one, keys are needed for good.
            self._needs_keys = self._needs_keys or await self._look_up(keys.any_made)
            if not self._needs_keys:
                return _foreign(request) or self._admit(request, WHOLE_LIBRARY)
            scope = await self._scope_shown(request)
        except (StorageError, TimeoutError) as error:
            if is_open and self._needs_keys:
                return None
            cause = request.scope["cause"] = str(error) or "the catalog did not answer in time."
            if self._needs_keys:
                return problem(503, "the key cannot be checked now. The server's log has the cause.", RETRY_SOON)
            return _foreign(request) or problem(503, cause, RETRY_SOON)
        if scope:
            return self._admit(request, scope)
        if is_open:
            return None
        return problem(401, "send the API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})

    def _admit(self, request: HTTPConnection, scope: Scope) -> Response | None:
        """A write is refused here too, before its body has been read."""
        if not (scope.may_write or request.scope["method"] in _LOOKS or request.scope["path"].startswith(_READERS_USE)):
            return problem(403, "this key only reads. Changing the library takes a key that may write.")
        roots = self._roots + self._uploads if scope.holds_every_video else self._roots
        request.scope["library"] = self._library.as_caller(copy.replace(scope, roots=roots))
        request.scope["is_tenant"] = not scope.holds_every_video
        return None

    async def _scope_shown(self, request: HTTPConnection) -> Scope | None:
        scheme, _, secret = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
        if scheme.lower() == b"bearer":
            request.scope["ticket"] = keys.ticket_for(secret)
            return _matching(self._secrets, secret) or await self._look_up(keys.scope_of_secret, secret)
        is_media = request.scope["method"] in _LOOKS and request.scope["path"].startswith("/v1/videos/")
        if is_media and not _is_from_elsewhere(request) and (ticket := request.cookies.get(COOKIE, "").encode()):
            return _matching(self._tickets, ticket) or await self._look_up(keys.scope_of_ticket, ticket)
        return None

    async def _look_up[T](self, read: Callable[..., T], *arguments: bytes) -> T:
        """For every request, so that a key that is made or revoked counts at once."""
        async with asyncio.timeout(self._library.settings.deadline_s):
            return await asyncio.to_thread(read, self._library.catalog, *arguments)


def _matching(known: dict[bytes, Scope], shown: bytes) -> Scope | None:
    return next((scope for secret, scope in known.items() if hmac.compare_digest(shown, secret)), None)


def _foreign(request: HTTPConnection) -> Response | None:
    """A web page can point its own domain at 127.0.0.1, or post to it; Host and Origin give it away."""
    host = request.headers.get("host", "")
    if not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
        return problem(403, "without an API key, the server answers only as localhost. Set REELSEEK_API_KEY.")
    is_link = request.scope["method"] in _LOOKS and request.scope["path"] == "/"
    has_other_origin = request.headers.get("origin", f"http://{host}") != f"http://{host}"
    if has_other_origin or (_is_from_elsewhere(request) and not is_link):
        return problem(403, "pages from other origins may not call this server.")
    return None


def _is_from_elsewhere(request: HTTPConnection) -> bool:
    """A picture or a player on another site's page sends no Origin."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
