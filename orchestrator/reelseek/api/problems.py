"""Replies as JSON, and errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from reelseek.errors import ConflictError, ForbiddenError, InputError, NotFoundError, ReelseekError, UsageError
from reelseek.wire import to_json

PROBLEM = "application/problem+json"
RETRY_SOON = {"Retry-After": "1"}
CLIENT_LEFT = 499

_STATUSES = {NotFoundError: 404, ForbiddenError: 403, ConflictError: 409, UsageError: 400, InputError: 422}


@dataclass(frozen=True)
class Problem:
    type: str
    title: str
    status: int
    detail: str


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, media_type="application/json")


def status_of(error: ReelseekError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 503)


def detail_of(request: Request, error: ReelseekError) -> str:
    """A fault of the server's names its addresses and folders, which are not for a key to some collections."""
    if status_of(error) >= 500 and request.scope.get("is_tenant"):
        return "a model or a store cannot be used now. The server's log has the cause."
    return str(error)


def document(status: int, detail: str) -> Problem:
    return Problem("about:blank", HTTPStatus(status).phrase, status, detail)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(document(status, detail)), status, headers, media_type=PROBLEM)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(ReelseekError)
    async def own(request: Request, error: ReelseekError) -> Response:
        if (status := status_of(error)) < 500:
            return problem(status, str(error))
        request.scope["cause"] = str(error)  # for the log, which gets no other error since those quote the request
        return problem(status, detail_of(request, error), RETRY_SOON)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        causes = (f"{'.'.join(map(str, one['loc']))[:200]}: {one['msg']}" for one in error.errors()[:10])
        return problem(422, "; ".join(causes))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def left(_: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_LEFT)
