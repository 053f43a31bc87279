"""The route that searches."""

import asyncio

from fastapi import APIRouter, Request, Response

from reelseek.api.bodies import SearchBody
from reelseek.api.guard import Caller
from reelseek.api.metrics import Metrics
from reelseek.api.problems import RETRY_SOON, json_response, problem
from reelseek.settings import Settings
from reelseek.types import Results


def search_routes(settings: Settings, metrics: Metrics) -> APIRouter:
    router, most = APIRouter(prefix="/v1", tags=["search"]), settings.max_searches
    places = asyncio.Semaphore(most)

    @router.post("/search", response_model=Results)
    async def search(library: Caller, body: SearchBody, request: Request) -> Response:
        """The moments that best match some words, a picture, or both."""
        if places.locked():
            return problem(429, f"{most} searches are under way, the most that max_searches allows.", RETRY_SOON)
        stopwatch = request.scope["stopwatch"]
        stopwatch.lap("read")
        async with places:
            with metrics.searching.track_inprogress():
                found = await library.search_async(body.as_query(), stopwatch)
        metrics.searched(found, stopwatch)
        return json_response(found)

    return router
