"""A server's part in the queue: taking requests in, and doing one job at a time."""

import contextlib
import copy
import logging
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from reelseek.core.scope import EVERY, Scope
from reelseek.errors import ForbiddenError, NotFoundError, ReelseekError, UsageError
from reelseek.ingest.workers import as_told
from reelseek.jobs.indexer import Indexer, StoppedError
from reelseek.library import Library
from reelseek.places import canonical, is_gone, lies_within
from reelseek.store.catalog import files
from reelseek.store.jobs import queue, uploads
from reelseek.store.jobs.queue import Lease, Repeat
from reelseek.store.jobs.uploads import Upload
from reelseek.types import Job, Jobs, JobState, Report

type Channels = str | Sequence[str] | None

_POLL_S = 1.0
_RENEW_S = 0.5
_log = logging.getLogger(__name__)


class JobRunner:
    def __init__(self, library: Library) -> None:
        self._library, self._catalog, self._uploads = library, library.catalog, library.settings.upload_folder
        self._indexer = Indexer(library.settings, in_background=True)
        self._wake, self._closed, self._stop = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, name="reelseek-jobs", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A job that is under way goes back to the queue."""
        for event in (self._closed, self._stop, self._wake):
            event.set()
        self._indexer.kill()
        self._thread.join(queue.LEASE_S)

    def add_path(
        self, scope: Scope, name: str, collection: str | None, channels: Channels, repeat: Repeat | None
    ) -> Job:
        if not name.strip():
            raise UsageError("the path is empty.")
        path = canonical(name)
        is_upload = self._uploads is not None and lies_within(path, [self._uploads])
        if not scope.may_read(path) or (is_upload and not scope.holds_every_video):
            raise ForbiddenError("that path is not under a folder that the server was given at start, as with --root.")
        if is_gone(str(path)) or files.held_only_outside(self._catalog, scope, [path]):
            raise NotFoundError("there is no such file or folder.")
        options = self._channels(channels)
        if collection is not None or not scope.holds_every_video:
            options["collection"] = scope.collection_for_new_videos(collection)
        return self._woken(queue.add(self._catalog, scope, path, options, repeat))

    def add_upload(self, scope: Scope, upload: Upload, repeat: Repeat | None) -> Job:
        """Once this returns, no crash can lose it."""
        collection = scope.collection_for_new_videos(upload.collection)
        options = {"collection": collection, "metadata": upload.metadata, **self._channels(upload.channels)}
        path = uploads.keep(upload.path.parent) / upload.path.name
        try:
            # Its folder holds no link, and a backup may be restored with the uploads in another place.
            job = queue.add(self._catalog, copy.replace(scope, roots=EVERY), path, options, repeat)
        except UsageError:  # after any other error, the job may have been stored all the same
            uploads.discard(self._uploads, path)
            raise
        if job.path != str(path):
            uploads.discard(self._uploads, path)
        return self._woken(job)

    def job(self, scope: Scope, job_id: str) -> Job:
        return queue.get(self._catalog, scope, job_id)

    def listed(self, scope: Scope, limit: int, cursor: str | None, states: Iterable[JobState]) -> Jobs:
        return queue.listed(self._catalog, scope, limit, cursor, states)

    def cancel(self, scope: Scope, job_id: str) -> Job:
        return queue.cancel(self._catalog, scope, job_id)

    def retry(self, scope: Scope, job_id: str) -> Job:
        return self._woken(queue.retry(self._catalog, scope, job_id))

    def delete(self, scope: Scope, job_id: str) -> None:
        """With its upload, unless that has become a video of the library."""
        if unneeded := queue.delete(self._catalog, scope, job_id):
            uploads.discard(self._uploads, unneeded)

    def _channels(self, named: Channels) -> dict[str, Any]:
        return {} if named is None else {"channels": self._library.channel_names(named)}

    def _woken(self, job: Job) -> Job:
        self._wake.set()
        return job

    def _work(self) -> None:
        if self._uploads:
            uploads.sweep(self._uploads)
        while not self._closed.is_set():
            self._wake.clear()
            self._stop = stop = threading.Event()
            try:
                is_due = queue.next_due(self._catalog) is not None
                if is_due and not self._closed.is_set() and (lease := queue.take(self._catalog)):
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
                    if stop.is_set() or not queue.renew(self._catalog, lease, **reached):
                        stop.set()
                        self._indexer.kill()

        (renewing := threading.Thread(target=renew, daemon=True)).start()
        report: Report | None = None
        try:
            report = self._indexer.index([lease.path], progress, lease.scope, stop, **lease.options)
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
            queue.finish(self._catalog, lease, report, reason)
            _log.info("job", extra={"job_id": lease.job_id, "state": "failed" if reason else "done"})
        else:
            queue.release(self._catalog, lease)


def _reason(lease: Lease, report: Report) -> str | None:
    if [failure.path for failure in report.failed] == [str(lease.path)]:
        return report.failed[0].reason
    if report.failed:
        return f"{len(report.failed)} of its files failed."
    return None if report.indexed or report.unchanged else "there are no video or sound files there."
