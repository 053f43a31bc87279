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

from reelseek.core.scope import EVERY, OWNER, WHOLE_LIBRARY, Scope
from reelseek.errors import ConflictError, NotFoundError, UsageError
from reelseek.places import encoded, located
from reelseek.store.catalog.database import bookkeeping, reading
from reelseek.store.catalog.files import any_row, under
from reelseek.store.catalog.schema import jobs, paths, videos
from reelseek.store.catalog.scoping import in_collections
from reelseek.store.catalog.statements import batches, page
from reelseek.text import tidy
from reelseek.types import Failure, Job, Jobs, JobState, Report

LEASE_S = 10
_MOST_LAPSES = 5
_KEPT_S = 30 * 86_400
_ITS_VIDEO = (
    sql.select(sql.func.min(paths.c.video))
    .where(paths.c.path == jobs.c.path, paths.c.collection == sql.func.coalesce(jobs.c.collection, paths.c.collection))
    .correlate(jobs)
    .scalar_subquery()
)
_JOBS = sql.select(*jobs.c, videos.c.video_id, videos.c.edits).select_from(
    jobs.outerjoin(videos, videos.c.id == _ITS_VIDEO)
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
    scope: Scope
    """What the job's caller could read and write when it asked."""
    options: dict[str, Any]
    """For `Library.index`."""


@bookkeeping
def add(connection: Connection, scope: Scope, path: Path, options: Mapping[str, Any], repeat: Repeat | None) -> Job:
    """The new job, or the one that the same request made before. `options` are for `Library.index`."""
    scope.require_write()
    connection.execute(sql.delete(jobs).where(jobs.c.state == "done", jobs.c.created_s < time.time() - _KEPT_S))
    row: dict[str, Any] = {"job_id": uuid.uuid4().hex, "caller": scope.caller, "path": encoded(path), "lapses": 0}
    row |= {"collection": options.get("collection"), "options": json.dumps({**options, **_limits(scope)})}
    if repeat:
        own_key = _own_idempotency_key(scope, repeat)
        if old := connection.execute(_JOBS.where(jobs.c.idempotency_key == own_key)).first():
            if old.request_digest != repeat.request_digest:
                raise UsageError("that Idempotency-Key came with another request before. Give each request its own.")
            return _job(old)
        row |= {"idempotency_key": own_key, "request_digest": repeat.request_digest}
    connection.execute(sql.insert(jobs), row | _WAITING | {"created_s": time.time()})
    return get(connection, scope, row["job_id"])


@reading
def get(connection: Connection, scope: Scope, job_id: str) -> Job:
    if not (row := connection.execute(_own(scope).where(jobs.c.job_id == tidy(job_id))).first()):
        raise NotFoundError("no job has that id.")
    return _job(row)


@reading
def listed(connection: Connection, scope: Scope, limit: int, cursor: str | None, states: Iterable[JobState]) -> Jobs:
    wanted = set(states)
    query = _own(scope).where(jobs.c.state.in_(wanted)) if wanted else _own(scope)
    rows, after = page(connection, query, limit, cursor, newest=True)
    return Jobs(list(map(_job, rows)), after)


@bookkeeping
def cancel(connection: Connection, scope: Scope, job_id: str) -> Job:
    return _turn(connection, scope, job_id, ("queued", "running", "cancelled"), _WAITING | {"state": "cancelled"})


@bookkeeping
def retry(connection: Connection, scope: Scope, job_id: str) -> Job:
    anew = _WAITING | {"lapses": 0, "report": None, "reason": None}
    return _turn(connection, scope, job_id, ("failed", "cancelled"), anew)


@bookkeeping
def delete(connection: Connection, scope: Scope, job_id: str) -> Path | None:
    """Returns the job's path, unless a video or another job still needs the folder that it lies in."""
    scope.require_write()
    job = get(connection, scope, job_id)
    connection.execute(sql.delete(jobs).where(jobs.c.job_id == job.job_id))
    path = Path(job.path)
    is_needed = any_row(connection, under(path.parent)) or any_row(connection, under(path.parent, jobs.c.path))
    return None if is_needed else path


def delete_at(connection: Connection, scope: Scope, names: Iterable[str]) -> None:
    """Delete the jobs, whoever made them, that index these files into the scope's collections."""
    for batch in batches(map(os.fsencode, names)):
        connection.execute(sql.delete(jobs).where(jobs.c.path.in_(batch), in_collections(scope, jobs.c.collection)))


@reading
def next_due(connection: Connection) -> Any:
    """The oldest job that is queued, or whose lease has lapsed."""
    due = _JOBS.where(jobs.c.state.in_(("queued", "running")), jobs.c.held_until_s < time.time())
    return connection.execute(due.order_by(jobs.c.id).limit(1)).first()


@bookkeeping
def take(connection: Connection) -> Lease | None:
    while row := next_due(connection):
        own, lapses = sql.update(jobs).where(jobs.c.id == row.id), row.lapses + (row.state == "running")
        if lapses >= _MOST_LAPSES:
            connection.execute(own.values(state="failed", reason=f"{lapses} times, its server died before it ended."))
            continue
        options = json.loads(row.options)
        if row.edits and options.get("metadata"):  # it has run before, and must not undo the edits made since
            options["metadata"] = {name: value for name, value in options["metadata"].items() if name not in row.edits}
        within = options.pop("within", None)
        roots = None if within is None else map(located, within)
        scope = WHOLE_LIBRARY.narrowed(collections=options.pop("collections", None), roots=roots)
        lease = Lease(uuid.uuid4().hex, row.job_id, located(os.fsdecode(row.path)), scope, options)
        connection.execute(own.values(state="running", holder=lease.holder, lapses=lapses))
        renew(connection, lease)
        return lease
    return None


@bookkeeping
def renew(connection: Connection, /, lease: Lease, **values: object) -> bool:
    """False if the job has been cancelled, deleted or taken over."""
    held = sql.update(jobs).where(jobs.c.job_id == lease.job_id, jobs.c.holder == lease.holder)
    return bool(connection.execute(held.values({"held_until_s": time.time() + LEASE_S} | values)).rowcount)


@bookkeeping
def release(connection: Connection, lease: Lease) -> None:
    renew(connection, lease, **_WAITING)


@bookkeeping
def finish(connection: Connection, lease: Lease, report: Report | None, reason: str | None) -> None:
    outcome = {"report": report and json.dumps(report, default=vars), "reason": reason and tidy(reason)}
    renew(connection, lease, **_WAITING | outcome | {"state": "failed" if reason else "done", "progress": 1})


def _own(scope: Scope) -> sql.Select[*tuple[Any, ...]]:
    return _JOBS.where(jobs.c.caller == scope.caller)


def _own_idempotency_key(scope: Scope, repeat: Repeat) -> str:
    """Two callers may choose the same. A header holds no line break, so neither can spell the other's."""
    return repeat.idempotency_key if scope.caller == OWNER else f"{scope.caller}\n{repeat.idempotency_key}"


def _limits(scope: Scope) -> dict[str, list[str]]:
    limits = {}
    if scope.collections is not EVERY:
        limits["collections"] = sorted(scope.collections)
    if scope.roots is not EVERY:
        limits["within"] = list(map(str, scope.roots))
    return limits


def _turn(
    connection: Connection, scope: Scope, job_id: str, allowed: tuple[JobState, ...], values: Mapping[str, Any]
) -> Job:
    scope.require_write()
    job = get(connection, scope, job_id)
    if job.state not in allowed:
        raise ConflictError(f"the job is {job.state}, and this needs one that is {' or '.join(allowed[:2])}.")
    connection.execute(sql.update(jobs).where(jobs.c.job_id == job.job_id).values(values))
    return get(connection, scope, job_id)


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
