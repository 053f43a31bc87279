"""Finding the files in some folders that are new or changed, once they have stopped growing."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.ingest.discovery import discover
from reelseek.store.catalog.files import File
from reelseek.types import Report

SETTLED_S = 3.0
_BUSY_SHARE = 0.05
_FIRST_WAIT_S = 60


class Retries:
    """A file may have failed only because a server was down. It waits four times as long after each failure."""

    def __init__(self) -> None:
        self._waits: dict[Path, tuple[float, float]] = {}

    def note(self, tried: Sequence[Path], report: Report) -> None:
        failed = {failure.path for failure in report.failed}
        for path in tried:
            wait_s = 4 * self._waits.pop(path, (_FIRST_WAIT_S / 4, 0))[0]
            if str(path) in failed:
                self._waits[path] = wait_s, time.monotonic() + wait_s

    def due(self) -> set[Path]:
        return {path for path, (_, until) in self._waits.items() if until <= time.monotonic()}


def arrivals(roots: Sequence[Path], manifests: Sequence[Path], retries: Retries) -> Iterator[list[Path]]:
    """For ever, what to index next. It polls, since shares and S3 send no events, and no event says "complete"."""
    before: dict[Path, File] = {}
    given: dict[Path, File] = {}
    while True:
        began = time.process_time()
        found = discover(roots, WHOLE_LIBRARY)
        tables = [*found.manifests, *manifests]
        now = found.files | {path: file for path in (*found.sidecars, *tables) if (file := File.now(path))}
        busy_s = time.process_time() - began
        settled = {path: file for path, file in now.items() if before.get(path) == file}
        changed = {path for path in settled if given.get(path) != now[path]} | (given.keys() - now.keys())
        given, before = {path: file for path, file in (given | settled).items() if path in now}, now
        folders = {path.parent for path in changed - found.files.keys()}
        everywhere = not changed.isdisjoint(tables)
        changed |= retries.due()
        due = [p for p in found.files if p in settled and (everywhere or p in changed or p.parent in folders)]
        if due:
            yield [*due, *(table for table in found.manifests if table in settled)]
        time.sleep(max(SETTLED_S, busy_s / _BUSY_SHARE))
