"""The routes that say how the server is doing."""

import asyncio
import math
import time
from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from reelseek.api.guard import Caller
from reelseek.api.metrics import Metrics
from reelseek.api.problems import RETRY_SOON, problem
from reelseek.errors import DeadlineError, ReelseekError

_VERDICT_LASTS_S = 5


class Readiness:
    """Callers share a check, since each one runs the models."""

    def __init__(self, check: Callable[[], None], deadline_s: float) -> None:
        self._check, self._deadline_s = check, deadline_s
        self._latest: asyncio.Task[None] | None = None
        self._began = -math.inf

    async def require(self, *, newer_than_s: float) -> None:
        if self._latest is None or (self._latest.done() and time.monotonic() - self._began >= newer_than_s):
            self._latest, self._began = asyncio.create_task(asyncio.to_thread(self._check)), time.monotonic()
        try:
            await asyncio.wait_for(asyncio.shield(self._latest), self._deadline_s)
        except TimeoutError:
            raise DeadlineError("a model or a store has not answered in time. It is loading, or it hangs.") from None


def health_routes(readiness: Readiness, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["health"])

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/readyz", response_model=dict[str, str])
    async def readyz(request: Request) -> Response | dict[str, str]:
        """Only a caller who has the whole library can have the models run, and is told what is wrong."""
        is_operator = "library" in request.scope and not request.scope["is_tenant"]
        try:
            await readiness.require(newer_than_s=0 if is_operator else _VERDICT_LASTS_S)
        except ReelseekError as error:
            if is_operator:
                raise
            request.scope["cause"] = str(error)
            return problem(503, "the server is not ready.", RETRY_SOON)
        return {"status": "ready"}

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus(library: Caller) -> Response:
        """They count every caller's requests, so they take a key that covers every collection."""
        library.scope.require_every_video()
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
