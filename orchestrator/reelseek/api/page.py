"""The web page's files, and what it asks as it opens."""

from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from reelseek.api.guard import COOKIE, Caller
from reelseek.api.problems import json_response
from reelseek.core.scope import EVERY
from reelseek.settings import Settings

_FOLDER = Path(__file__).parents[1] / "web"
# Named here, since a system's own table may call a script plain text.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@dataclass(frozen=True)
class Session:
    may_write: bool
    max_upload_gb: float
    """0 where the server takes no uploads."""
    channels: list[str]
    """Those that the library has."""
    collections: list[str] | None
    """Those of the caller's key; None for all."""


def page_routes(settings: Settings) -> APIRouter:
    router = APIRouter(tags=["page"])
    files = {path.name: path for path in _FOLDER.iterdir() if path.suffix in _TYPES}

    @router.get("/page/{name}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_TYPES[files[name].suffix], headers={"Cache-Control": "no-cache"})

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")

    @router.post("/v1/session", response_model=Session)
    def session(library: Caller, request: Request) -> Response:
        """What the caller may do. Given a key, it also sets the cookie with which a browser fetches media."""
        most_gb = settings.max_upload_gb if settings.upload_folder else 0
        scope = library.scope
        collections = None if scope.collections is EVERY else sorted(scope.collections)
        response = json_response(Session(scope.may_write, most_gb, library.indexed_channels(), collections))
        if ticket := request.scope.get("ticket"):
            # With no path, it holds for this route's folder, under whatever prefix a proxy adds.
            secure = request.url.scheme == "https"
            response.set_cookie(COOKIE, ticket, path=None, httponly=True, samesite="strict", secure=secure)
        return response

    return router
