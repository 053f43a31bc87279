"""The routes that add videos, and follow the jobs that index them."""

import asyncio
import errno
import hashlib
import shutil
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response

from reelseek.api import forms
from reelseek.api.bodies import JobBody, Limit
from reelseek.api.guard import Caller
from reelseek.api.problems import json_response
from reelseek.core.scope import Scope
from reelseek.errors import ForbiddenError, StorageError
from reelseek.ingest.identify import content_hash
from reelseek.jobs.runner import JobRunner
from reelseek.settings import Settings
from reelseek.store.jobs import uploads
from reelseek.store.jobs.queue import Repeat
from reelseek.types import Job, Jobs, JobState

_SPARE_BYTES = 200e6  # for the catalog, which may be on the same disk
_FULL = "the server's disk has no room for the upload."
_FORM = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": forms.SCHEMA}}}}

Key = Annotated[
    str | None,
    Header(pattern="^[ -~]{1,255}$", description="A request that is sent again with it makes no second job."),
]


def job_routes(runner: JobRunner, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["jobs"])

    @router.post("/videos", status_code=202, response_model=Job, openapi_extra=_FORM)
    async def upload(library: Caller, request: Request, idempotency_key: Key = None) -> Response:
        """Add a video. By the reply, the file is on the disk, and will be indexed whatever befalls the server."""
        if not settings.upload_folder:
            raise ForbiddenError("with PostgreSQL, uploads need a folder that all replicas share: REELSEEK_UPLOADS.")
        try:
            with uploads.incoming(settings.upload_folder) as folder:
                if int(request.headers.get("content-length", 0)) + _SPARE_BYTES > shutil.disk_usage(folder).free:
                    raise HTTPException(507, _FULL)
                received = await forms.receive(request, folder)
                return _accepted(await asyncio.to_thread(add, library.scope, received, idempotency_key))
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise HTTPException(507, _FULL) from error
            raise StorageError(f"the upload cannot be stored: {error.strerror or error}.") from error

    def add(scope: Scope, received: uploads.Upload, key: str | None) -> Job:
        files = sorted((path.name, content_hash(path)) for path in received.path.parent.iterdir()) if key else ()
        repeat = _repeat(key, files, sorted(received.metadata.items()), received.channels, *_named(received.collection))
        return runner.add_upload(scope, received, repeat)

    @router.post("/jobs", status_code=202, response_model=Job)
    def index_path(library: Caller, body: JobBody, idempotency_key: Key = None) -> Response:
        """Index a file or folder that lies under one of the server's roots."""
        repeat = _repeat(idempotency_key, body.path, body.channels, *_named(body.collection))
        return _accepted(runner.add_path(library.scope, body.path, body.collection, body.channels, repeat))

    @router.get("/jobs", response_model=Jobs)
    def jobs(
        library: Caller,
        limit: Limit = 100,
        cursor: str | None = None,
        state: Annotated[list[JobState], Query()] = [],  # noqa: B006
    ) -> Response:
        """The caller's own, the newest first. `state` may be repeated."""
        return json_response(runner.listed(library.scope, limit, cursor, state))

    @router.get("/jobs/{job_id}", response_model=Job)
    def job(library: Caller, job_id: str) -> Response:
        return json_response(runner.job(library.scope, job_id))

    @router.post("/jobs/{job_id}/cancel", response_model=Job)
    def cancel(library: Caller, job_id: str) -> Response:
        """What it has finished stays searchable."""
        return json_response(runner.cancel(library.scope, job_id))

    @router.post("/jobs/{job_id}/retry", status_code=202, response_model=Job)
    def retry(library: Caller, job_id: str) -> Response:
        """Queue a failed or cancelled job again. It does only what is left."""
        return _accepted(runner.retry(library.scope, job_id))

    @router.delete("/jobs/{job_id}", status_code=204)
    def delete_job(library: Caller, job_id: str) -> None:
        """Stop it and forget it. Its upload goes too, unless that has become a video of the library."""
        runner.delete(library.scope, job_id)

    return router


def _accepted(job: Job) -> Response:
    return json_response(job, 202, {"Location": f"/v1/jobs/{job.job_id}"})


def _named(collection: str | None) -> list[str]:
    return [] if collection is None else [collection]


def _repeat(key: str | None, *request: object) -> Repeat | None:
    return Repeat(key, hashlib.sha256(ascii(request).encode()).hexdigest()) if key else None
