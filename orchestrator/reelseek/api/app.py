"""The routes."""

from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, Query, Response

from reelseek.api.bodies import SearchBody
from reelseek.api.guard import Guard
from reelseek.api.problems import handle_errors
from reelseek.errors import NotFoundError
from reelseek.library import Library
from reelseek.types import Filter, Page, Results, Video
from reelseek.wire import Transcript, to_json


def create_app(library: Library) -> FastAPI:
    # The documentation pages load scripts from other hosts, so only the schema is served.
    app = FastAPI(title="Reelseek", version=version("reelseek"), docs_url=None, redoc_url=None)
    key = library.settings.api_key
    app.add_middleware(Guard, api_key=key.get_secret_value() if key else None)
    handle_errors(app)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    def readyz() -> dict[str, str]:
        library.warm_up()
        return {"status": "ready"}

    @app.post("/v1/search", response_model=Results)
    def search(body: SearchBody) -> Response:
        options = {name: value for name, value in body if value is not None and name != "filter"}
        return _json(library.search(**options, filter=Filter(**vars(body.filter)) if body.filter else None))

    @app.get("/v1/videos", response_model=Page)
    def videos(limit: Annotated[int, Query(ge=1, le=1000)] = 1000, cursor: str | None = None) -> Response:
        return _json(library.videos(limit=limit, cursor=cursor))

    @app.get("/v1/videos/{video_id}", response_model=Video)
    def video(video_id: str) -> Response:
        return _json(library.video(_only_id(video_id)))

    @app.get("/v1/videos/{video_id}/transcript", response_model=Transcript)
    def transcript(video_id: str) -> Response:
        return _json(Transcript(library.transcript(_only_id(video_id))))

    return app


def _only_id(video_id: str) -> str:
    """`Library` also takes paths, which have no place in a URL."""
    if not video_id.isalnum():
        raise NotFoundError("no video has that id.")
    return video_id


def _json(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")
