"""The queue of jobs. A server holds a job by a lease, so that another takes over when it dies."""

import json
import os
import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.errors import ConflictError, NotFoundError, UsageError
from reelseek.places import encoded, located
from reelseek.store.files import any_path, under
from reelseek.store.schema import jobs, paths, videos
from reelseek.store.statements import batches, page
from reelseek.text import tidy
from reelseek.types import Failure, Job, Jobs, JobState, Report

LEASE_S = 10
_MOST_LAPSES = 5
_KEPT_S = 30 * 86_400
_JOBS = sql.select(*jobs.c, videos.c.video_id, videos.c.edits).select_from(
    jobs.outerjoin(paths, paths.c.path == jobs.c.path).outerjoin(videos)
)
_WAITING: dict[str, Any] = {"state": "queued", "holder": None, "held_until_s": 0, "step": None, "progress": 0}


@dataclass(frozen=True)
class Repeat:
    """What tells a request that is sent again from a new one."""

    idempotency_key: str
    request_digest: str


@dataclass(frozen=True)
class Lease:
    holder: str
    job_id: str
    path: Path
    options: dict[str, Any]
    """For `Library.index`."""


def add(connection: Connection, path: Path, options: Mapping[str, Any], repeat: Repeat | None) -> Job:
    """The new job, or the one that the same request made before."""
    connection.execute(sql.delete(jobs).where(jobs.c.state == "done", jobs.c.created_s < time.time() - _KEPT_S))
    if repeat and (old := connection.execute(_JOBS.where(jobs.c.idempotency_key == repeat.idempotency_key)).first()):
        if old.request_digest != repeat.request_digest:
            raise UsageError("that Idempotency-Key came with another request before. Give each request its own.")
        return _job(old)
    row = {"job_id": uuid.uuid4().hex, "path": encoded(path), "options": json.dumps(options), "created_s": time.time()}
    connection.execute(sql.insert(jobs), row | _WAITING | {"lapses": 0} | (vars(repeat) if repeat else {}))
    return get(connection, str(row["job_id"]))


def get(connection: Connection, job_id: str) -> Job:
    if not (row := connection.execute(_JOBS.where(jobs.c.job_id == tidy(job_id))).first()):
        raise NotFoundError("no job has that id.")
    return _job(row)


def listed(connection: Connection, limit: int, cursor: str | None, states: Iterable[JobState]) -> Jobs:
    wanted = set(states)
    query = _JOBS.where(jobs.c.state.in_(wanted)) if wanted else _JOBS
    rows, after = page(connection, query, limit, cursor, newest=True)
    return Jobs(list(map(_job, rows)), after)


def cancel(connection: Connection, job_id: str) -> Job:
    return _turn(connection, job_id, ("queued", "running", "cancelled"), _WAITING | {"state": "cancelled"})


def retry(connection: Connection, job_id: str) -> Job:
    return _turn(connection, job_id, ("failed", "cancelled"), _WAITING | {"lapses": 0, "report": None, "reason": None})


def delete(connection: Connection, job_id: str) -> None:
    connection.execute(sql.delete(jobs).where(jobs.c.job_id == job_id))


def delete_at(connection: Connection, names: Iterable[str]) -> None:
    for batch in batches(map(os.fsencode, names)):
        connection.execute(sql.delete(jobs).where(jobs.c.path.in_(batch)))


def any_in(connection: Connection, folder: Path) -> bool:
    return any_path(connection, under(folder, jobs.c.path))


def next_due(connection: Connection) -> Any:
    """The oldest job that is queued, or whose lease has lapsed."""
    due = _JOBS.where(jobs.c.state.in_(("queued", "running")), jobs.c.held_until_s < time.time())
    return connection.execute(due.order_by(jobs.c.id).limit(1)).first()


def take(connection: Connection) -> Lease | None:
    while row := next_due(connection):
        own, lapses = sql.update(jobs).where(jobs.c.id == row.id), row.lapses + (row.state == "running")
        if lapses >= _MOST_LAPSES:
            connection.execute(own.values(state="failed", reason=f"{lapses} times, its server died before it ended."))
            continue
        options = json.loads(row.options)
        if row.edits and options.get("metadata"):  # it has run before, and must not undo the edits made since
            options["metadata"] = {name: value for name, value in options["metadata"].items() if name not in row.edits}
        lease = Lease(uuid.uuid4().hex, row.job_id, located(os.fsdecode(row.path)), options)
        connection.execute(own.values(state="running", holder=lease.holder, lapses=lapses))
        renew(connection, lease)
        return lease
    return None


def renew(connection: Connection, lease: Lease, **values: object) -> bool:
    """False if the job has been cancelled, deleted or taken over."""
    held = sql.update(jobs).where(jobs.c.job_id == lease.job_id, jobs.c.holder == lease.holder)
    return bool(connection.execute(held.values({"held_until_s": time.time() + LEASE_S} | values)).rowcount)


def release(connection: Connection, lease: Lease) -> None:
    renew(connection, lease, **_WAITING)


def finish(connection: Connection, lease: Lease, report: Report | None, reason: str | None) -> None:
    outcome = {"report": report and json.dumps(report, default=vars), "reason": reason and tidy(reason)}
    renew(connection, lease, **_WAITING | outcome | {"state": "failed" if reason else "done", "progress": 1})


def _turn(connection: Connection, job_id: str, allowed: tuple[JobState, ...], values: Mapping[str, Any]) -> Job:
    job = get(connection, job_id)
    if job.state not in allowed:
        raise ConflictError(f"the job is {job.state}, and this needs one that is {' or '.join(allowed[:2])}.")
    connection.execute(sql.update(jobs).where(jobs.c.job_id == job.job_id).values(values))
    return get(connection, job_id)


def _job(row: Any) -> Job:
    report = row.report and json.loads(row.report)
    return Job(
        job_id=row.job_id,
        state=row.state,
        path=os.fsdecode(row.path),
        video_id=row.video_id,
        step=row.step,
        progress=row.progress,
        report=report and Report(**report | {"failed": [Failure(**failure) for failure in report["failed"]]}),
        reason=row.reason,
        created=datetime.fromtimestamp(row.created_s, UTC).isoformat(timespec="milliseconds"),
    )
