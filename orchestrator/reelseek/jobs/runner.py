"""A server's part in the queue: taking requests in, and doing one job at a time."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from reelseek.errors import ForbiddenError, NotFoundError, ReelseekError, UsageError
from reelseek.ingest.workers import as_told
from reelseek.jobs.indexer import Indexer, StoppedError
from reelseek.library import Library
from reelseek.places import canonical, is_gone, lies_within
from reelseek.store import files, jobs, uploads
from reelseek.store.jobs import Lease, Repeat
from reelseek.types import Job, Jobs, JobState, Report

type Channels = str | Sequence[str] | None

_POLL_S = 1.0
_RENEW_S = 0.5
_log = logging.getLogger(__name__)


class JobRunner:
    def __init__(self, library: Library, roots: Iterable[Path]) -> None:
        """`roots` are the places whose files callers may have indexed."""
        self._library, self._catalog, self._uploads = library, library.catalog, library.settings.upload_folder
        self._roots = [*roots, *filter(None, [self._uploads])]
        self._indexer = Indexer(library.settings)
        self._wake, self._closed, self._stop = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="reelseek-jobs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A job that is under way goes back to the queue."""
        for event in (self._closed, self._stop, self._wake):
            event.set()
        self._indexer.close()
        self._thread.join(jobs.LEASE_S)

    def add_path(self, name: str, channels: Channels, repeat: Repeat | None) -> Job:
        if not name.strip():
            raise UsageError("the path is empty.")
        if not lies_within(path := canonical(name), self._roots):
            raise ForbiddenError("that path is not under a folder that the server was given at start, as with --root.")
        if is_gone(str(path)):
            raise NotFoundError("there is no such file or folder.")
        options = {"within": list(map(str, self._roots)), **self._channels(channels)}
        return self._change(lambda connection: jobs.add(connection, path, options, repeat))

    def add_upload(
        self, received: Path, metadata: Mapping[str, object], channels: Channels, repeat: Repeat | None
    ) -> Job:
        """`received` lies in a folder from `uploads.incoming`. Once this returns, no crash can lose it."""
        options = {"metadata": metadata, **self._channels(channels)}
        path = uploads.keep(received.parent) / received.name
        try:
            job = self._change(lambda connection: jobs.add(connection, path, options, repeat))
        except UsageError:  # after any other error, the job may have been stored all the same
            uploads.discard(self._uploads, path)
            raise
        if job.path != str(path):
            uploads.discard(self._uploads, path)
        return job

    def job(self, job_id: str) -> Job:
        with self._catalog.read() as connection:
            return jobs.get(connection, job_id)

    def listed(self, limit: int, cursor: str | None, states: Iterable[JobState]) -> Jobs:
        with self._catalog.read() as connection:
            return jobs.listed(connection, limit, cursor, states)

    def cancel(self, job_id: str) -> Job:
        return self._change(lambda connection: jobs.cancel(connection, job_id))

    def retry(self, job_id: str) -> Job:
        return self._change(lambda connection: jobs.retry(connection, job_id))

    def delete(self, job_id: str) -> None:
        """With its upload, unless that has become a video of the library."""
        with self._catalog.write(searched=False) as connection:
            path = Path((job := jobs.get(connection, job_id)).path)
            jobs.delete(connection, job.job_id)
            is_wanted = files.any_path(connection, files.under(path.parent)) or jobs.any_in(connection, path.parent)
        if not is_wanted:
            uploads.discard(self._uploads, path)

    def _channels(self, named: Channels) -> dict[str, Any]:
        return {} if named is None else {"channels": self._library.channel_names(named)}

    def _change[T](self, change: Callable[[Connection], T]) -> T:
        result = self._write(change)
        self._wake.set()
        return result

    def _write[T](self, change: Callable[[Connection], T]) -> T:
        with self._catalog.write(searched=False) as connection:
            return change(connection)

    def _work(self) -> None:
        if self._uploads:
            uploads.sweep(self._uploads)
        while not self._closed.is_set():
            self._wake.clear()
            self._stop = stop = threading.Event()
            try:
                with self._catalog.read() as connection:
                    is_due = jobs.next_due(connection) is not None
                if is_due and not self._closed.is_set() and (lease := self._write(jobs.take)):
                    self._run(lease, stop)
                    continue
            except ReelseekError as error:  # the lease lapses, and the job is taken again
                _log.debug("jobs wait", extra={"cause": str(error)})
            except Exception:
                _log.exception("unexpected error")
            self._wake.wait(_POLL_S)

    def _run(self, lease: Lease, stop: threading.Event) -> None:
        reached: dict[str, object] = {}
        ended = threading.Event()

        def progress(step: str, done: float, total: float) -> None:
            reached.update(step=step, progress=round(done / (total or 1), 4))

        def renew() -> None:
            while not ended.wait(_RENEW_S):
                with contextlib.suppress(ReelseekError):
                    if stop.is_set() or not self._write(lambda connection: jobs.renew(connection, lease, **reached)):
                        stop.set()
                        self._indexer.close()

        (renewing := threading.Thread(target=renew, daemon=True)).start()
        report: Report | None = None
        try:
            report = self._indexer.index([lease.path], progress, stop, **lease.options)
            reason = _reason(lease, report)
        except StoppedError:
            reason = None
        except Exception as error:
            if not isinstance(error, ReelseekError):
                _log.exception("unexpected error")
            reason = str(as_told(error))
        finally:
            ended.set()
            renewing.join()
        if report or reason:
            self._write(lambda connection: jobs.finish(connection, lease, report, reason))
            _log.info("job", extra={"job_id": lease.job_id, "state": "failed" if reason else "done"})
        else:
            self._write(lambda connection: jobs.release(connection, lease))


def _reason(lease: Lease, report: Report) -> str | None:
    if [failure.path for failure in report.failed] == [str(lease.path)]:
        return report.failed[0].reason
    if report.failed:
        return f"{len(report.failed)} of its files failed."
    return None if report.indexed or report.unchanged else "there are no video or sound files there."
