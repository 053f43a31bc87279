"""The routes."""

import asyncio
from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from reelseek.api.bodies import SearchBody
from reelseek.api.chat import chat_routes
from reelseek.api.guard import Guard
from reelseek.api.metrics import Metrics
from reelseek.api.observer import Observer
from reelseek.api.problems import RETRY_SOON, handle_errors, json_response, problem
from reelseek.errors import DeadlineError, NotFoundError
from reelseek.library import Library
from reelseek.types import Page, Results, Video
from reelseek.wire import Transcript


def create_app(library: Library) -> FastAPI:
    # The documentation pages load scripts from other hosts, so only the schema is served.
    app = FastAPI(
        title="Reelseek",
        version=version("reelseek"),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    key = library.settings.api_key
    app.add_middleware(Guard, api_key=key.get_secret_value() if key else None)
    metrics = Metrics()
    app.add_middleware(Observer, metrics=metrics)
    handle_errors(app)
    app.include_router(chat_routes(library))
    places = asyncio.Semaphore(library.settings.max_searches)
    readiness: asyncio.Task[None] | None = None

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        nonlocal readiness
        # Callers share one check, since this route needs no key and each check runs the models.
        if readiness is None or readiness.done():
            readiness = asyncio.create_task(asyncio.to_thread(library.warm_up))
        try:
            await asyncio.wait_for(asyncio.shield(readiness), library.settings.deadline_s)
        except TimeoutError:
            raise DeadlineError("a model or a store has not answered in time. It is loading, or it hangs.") from None
        return {"status": "ready"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.post("/v1/search", response_model=Results)
    async def search(body: SearchBody, request: Request) -> Response:
        if places.locked():
            return problem(429, "the server has as many searches as it takes. Try again shortly.", RETRY_SOON)
        stopwatch = request.scope["stopwatch"]
        stopwatch.lap("read")
        async with places:
            with metrics.searching.track_inprogress():
                found = await library.search_async(body.as_query(), stopwatch)
        metrics.searched(found, stopwatch)
        return json_response(found)

    @app.get("/v1/videos", response_model=Page)
    def videos(limit: Annotated[int, Query(ge=1, le=1000)] = 1000, cursor: str | None = None) -> Response:
        return json_response(library.videos(limit=limit, cursor=cursor))

    @app.get("/v1/videos/{video_id}", response_model=Video)
    def video(video_id: str) -> Response:
        return json_response(library.video(_only_id(video_id)))

    @app.get("/v1/videos/{video_id}/transcript", response_model=Transcript)
    def transcript(video_id: str, english: bool = False) -> Response:
        return json_response(Transcript(library.transcript(_only_id(video_id), english=english)))

    return app


def _only_id(video_id: str) -> str:
    """`Library` also takes paths, which have no place in a URL."""
    if not video_id.isalnum():
        raise NotFoundError("no video has that id.")
    return video_id
