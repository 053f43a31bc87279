"""The application: its routes, in order behind their guards."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request

from reelseek.api.chat import chat_routes
from reelseek.api.guard import Guard
from reelseek.api.health import Readiness, health_routes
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
from reelseek.jobs.runner import JobRunner
from reelseek.library import Library


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if "security" not in (schema := super().openapi()):
            complete(schema)
        return schema


def create_app(library: Library, roots: Iterable[Path] = ()) -> FastAPI:
    settings, metrics, runner = library.settings, Metrics(), JobRunner(library)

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
    # The last to be added is the first to see a request.
    app.add_middleware(SizeLimit, settings=settings)
    app.add_middleware(Guard, library=library, roots=roots)
    app.add_middleware(RateLimit, settings=settings)
    app.add_middleware(Observer, metrics=metrics)
    handle_errors(app)
    # No route is given `library`. Each asks for the caller's view of it, which the guard makes.
    routers = (
        search_routes(settings, metrics),
        job_routes(runner, settings),
        chat_routes(settings),
        video_routes(),
        media_routes(),
        page_routes(settings),
        health_routes(Readiness(library.warm_up, settings.deadline_s), metrics),
    )
    for router in routers:
        app.include_router(router, dependencies=[Depends(_parameter_check(app))])
    return app


def _parameter_check(app: FastAPI) -> Callable[[Request], Awaitable[None]]:
    async def refuse_unknown_parameters(request: Request) -> None:
        """One that is misspelt, or that this release does not have, must not leave a request wider than was meant."""
        if not request.scope["query_string"] or not request.scope["path"].startswith("/v1/"):
            return
        operations = app.openapi()["paths"][request.scope["route"].path]
        declared = operations.get(request.method.lower(), {}).get("parameters", ())
        known = [parameter["name"] for parameter in declared if parameter["in"] == "query"]
        if unknown := [name for name in request.query_params if name not in known]:
            takes = ", ".join(known) or "none"
            raise HTTPException(422, f"there is no query parameter {unknown[0][:100]!r}. This route takes {takes}.")

    return refuse_unknown_parameters
