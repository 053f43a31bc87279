"""Replies as JSON, and errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from reelseek.errors import NotFoundError, ReelseekError, UsageError
from reelseek.wire import to_json

RETRY_SOON = {"Retry-After": "1"}


def json_response(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


def status_of(error: ReelseekError) -> int:
    return 404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 503


def document(status: int, detail: str) -> dict[str, object]:
    return {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(document(status, detail)), status, headers, media_type="application/problem+json")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(ReelseekError)
    async def own(request: Request, error: ReelseekError) -> Response:
        if isinstance(error, UsageError):
            return problem(status_of(error), str(error))
        request.scope["cause"] = str(error)  # for the log, which gets no UsageError since those quote the request
        return problem(status_of(error), str(error), RETRY_SOON)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, error.headers)
