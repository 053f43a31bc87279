"""Each request gets an id and a stopwatch, and leaves a count and a line in the log. Each reply gets its headers."""

import logging
import re
import uuid

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from reelseek.api.logs import request_id
from reelseek.api.metrics import Metrics
from reelseek.api.problems import problem
from reelseek.retrieval.stopwatch import Stopwatch

_FIT_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_PROBES = ("/healthz", "/readyz", "/metrics")
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    b"media-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_PROTECTIONS = (
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
)
_log = logging.getLogger(__name__)


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id.set(own_id := given if _FIT_ID.fullmatch(given) else uuid.uuid4().hex)
        stopwatch = scope["stopwatch"] = Stopwatch()
        status, times_ms = 0, {}

        async def stamped(message: Message) -> None:
            nonlocal status, times_ms
            if message["type"] == "http.response.start":
                status = message["status"]
                times_s = {**stopwatch.stages_s, "total": stopwatch.total_s}
                times_ms = {stage: round(1e3 * seconds, 2) for stage, seconds in times_s.items()}
                headers = MutableHeaders(scope=message)
                headers.raw.extend(_PROTECTIONS)
                headers["X-Request-ID"] = own_id
                headers["Server-Timing"] = ", ".join(f"{stage};dur={ms}" for stage, ms in times_ms.items())
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except Exception:
            _log.exception("unexpected error")
            if not status:
                await problem(500, f"an unexpected error. The log has it, as {own_id}.")(scope, receive, stamped)
        # The route's pattern and not the path, which is the caller's text.
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(route, status).inc()
        self._metrics.request_seconds.labels(route).observe(stopwatch.total_s)
        level = logging.WARNING if status >= 500 else logging.DEBUG if route in _PROBES else logging.INFO
        fields = {"method": scope["method"], "route": route, "status": status, "ms": times_ms}
        _log.log(level, "request", extra=fields | ({"cause": scope["cause"]} if "cause" in scope else {}))
        return None
