"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from reelseek.errors import NotFoundError, ReelseekError, UsageError
from reelseek.wire import to_json


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(to_json(body), status, headers, media_type="application/problem+json")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(ReelseekError)
    async def own(_: Request, error: ReelseekError) -> Response:
        return problem(
            404 if isinstance(error, NotFoundError) else 400 if isinstance(error, UsageError) else 503, str(error)
        )

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]))

    @app.exception_handler(HTTPException)
    async def routing(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, error.headers)
