"""The application: its routes, in order behind their guards, and its health."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from reelseek.api.chat import chat_routes
from reelseek.api.guard import Guard
from reelseek.api.jobs import job_routes
from reelseek.api.limits import RateLimit, SizeLimit
from reelseek.api.media import media_routes
from reelseek.api.metrics import Metrics
from reelseek.api.observer import Observer
from reelseek.api.page import page_routes
from reelseek.api.problems import handle_errors
from reelseek.api.schema import complete
from reelseek.api.search import search_routes
from reelseek.api.videos import video_routes
from reelseek.errors import DeadlineError
from reelseek.jobs.runner import JobRunner
from reelseek.library import Library


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if "security" not in (schema := super().openapi()):
            complete(schema)
        return schema


def create_app(library: Library, roots: Iterable[Path] = ()) -> FastAPI:
    settings, metrics, runner = library.settings, Metrics(), JobRunner(library, roots)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        runner.start()
        yield
        await asyncio.to_thread(runner.close)

    # The documentation pages load scripts from other hosts, so only the schema is served.
    app = _App(
        title="Reelseek",
        version=version("reelseek"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for check in (SizeLimit, Guard, RateLimit):  # the last is the first to see a request
        app.add_middleware(check, settings=settings)
    app.add_middleware(Observer, metrics=metrics)
    handle_errors(app)
    app.include_router(search_routes(library, metrics))
    app.include_router(job_routes(runner, settings))
    for routes in (chat_routes, video_routes, media_routes, page_routes):
        app.include_router(routes(library))
    app.include_router(_health_routes(library, metrics))
    return app


def _health_routes(library: Library, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["health"])
    readiness: asyncio.Task[None] | None = None

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz")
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

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
