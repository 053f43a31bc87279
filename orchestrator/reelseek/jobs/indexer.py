"""Indexing in a process of its own. It gives way to searches, and a file that brings it down fails alone."""

import functools
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reelseek.engine.local import LocalEngine
from reelseek.errors import DecoderError
from reelseek.ingest.discovery import discover
from reelseek.ingest.workers import Progress
from reelseek.isolation import Tell, Worker
from reelseek.library import Library
from reelseek.settings import Settings
from reelseek.types import Failure, Report

_TELL_EVERY_S = 0.2


class StoppedError(Exception):
    pass


class Indexer:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._worker = settings, Worker(niceness=19)

    def index(
        self, paths: Sequence[Path], progress: Progress, stop: threading.Event | None = None, **options: Any
    ) -> Report:
        """As `Library.index`. To end it early, set `stop` and then call `close`."""

        def run(*some: Path) -> Report:
            try:
                if not (stop and stop.is_set()):
                    work = functools.partial(_index, self._settings, some, options)
                    return self._worker.call(work, self._settings.stall_s, lambda told: progress(*told))
            except DecoderError:
                if not (stop and stop.is_set()):
                    raise
            raise StoppedError

        try:
            return run(*paths)
        except DecoderError as error:
            found = discover(paths)
            if len(found.files) == 1:
                return Report(0, 0, [Failure(str(path), str(error)) for path in found.files])
        # Several were being read at once. Finished work is kept, so going through them singly costs little.
        indexed, sound, fatal = 0, [], []
        for path in found.files:
            try:
                indexed += run(path).indexed
                sound.append(path)
            except DecoderError as error:
                fatal.append(Failure(str(path), str(error)))
        rest = run(*sound, *found.manifests)
        indexed = min(indexed + rest.indexed, fine := rest.indexed + rest.unchanged)
        return Report(indexed, fine - indexed, sorted([*found.failed, *fatal, *rest.failed], key=lambda one: one.path))

    def close(self) -> None:
        """From any thread. It can be used again afterwards."""
        self._worker.end()


@functools.cache
def _library(settings: Settings) -> Library:
    """Kept from one job to the next, with its models."""
    return Library(settings)


def _index(settings: Settings, paths: Sequence[Path], options: dict[str, Any], tell: Tell) -> Report:
    library, told, ended = _library(settings), ("", 0.0), threading.Event()

    def progress(step: str, done: float, total: float) -> None:
        nonlocal told
        if step != told[0] or done == total or time.monotonic() > told[1] + _TELL_EVERY_S:
            told = step, time.monotonic()
            tell((step, done, total))

    def excuse() -> None:
        """A first download can outlast the time after which a silent worker is taken to hang."""
        while not ended.wait(1):
            if isinstance(library.engine, LocalEngine) and library.engine.is_preparing():
                tell(("models", 0, 1))

    (excusing := threading.Thread(target=excuse)).start()
    try:
        return library.index(*paths, progress=progress, **options)
    finally:
        ended.set()
        excusing.join()
