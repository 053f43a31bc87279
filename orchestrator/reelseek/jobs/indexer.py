"""Indexing in a process of its own, so that a file that crashes or hangs the decoder fails alone."""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from reelseek.core.scope import WHOLE_LIBRARY, Scope
from reelseek.engine.preparation import ShowDownload, preparation_line
from reelseek.errors import DecoderError
from reelseek.isolation import Worker
from reelseek.settings import Settings
from reelseek.types import Failure, Report

type Progress = Callable[[str, float, float], None]

_CLOSING_S = 30


class StoppedError(Exception):
    pass


class Indexer:
    def __init__(self, settings: Settings, *, in_background: bool) -> None:
        """`in_background`, it gives way to searches."""
        self._settings, self._worker = settings, Worker(niceness=19 if in_background else 0)

    def index(
        self,
        paths: Sequence[Path],
        progress: Progress,
        scope: Scope = WHOLE_LIBRARY,
        stop: threading.Event | None = None,
        **options: Any,
    ) -> Report:
        """As `Library.index`. To end it early, set `stop` and then call `kill`."""

        def call(function: str, some: Sequence[Path]) -> Any:
            try:
                if not (stop and stop.is_set()):
                    work = functools.partial(_in_worker, function, self._settings, scope, some, options)
                    with _Relay(progress) as relay:
                        return self._worker.call(work, self._settings.stall_s, relay.hear)
            except DecoderError:
                if not (stop and stop.is_set()):
                    raise
            raise StoppedError

        try:
            report: Report = call("index", paths)
        except DecoderError as error:
            files, manifests, failed = call("find", paths)
            if len(files) == 1:
                return Report(0, 0, [Failure(str(files[0]), str(error))])
            report = _one_by_one(functools.partial(call, "index"), files, manifests, failed)
        return report

    def close(self) -> None:
        """Let the worker close its library, and end it."""
        if self._worker.is_running:
            with contextlib.suppress(DecoderError):
                self._worker.call(functools.partial(_in_worker, "close"), _CLOSING_S)
        self.kill()

    def kill(self) -> None:
        """From any thread. It can be used again afterwards."""
        self._worker.end()


class _Relay(contextlib.ExitStack):
    """Shows what the worker tells. Only one process can draw on a terminal."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._show_download: ShowDownload = lambda *_: None

    def hear(self, told: tuple[Any, ...]) -> None:
        match told:
            case ("progress", step, done, total):
                self._progress(step, done, total)
            case ("preparing", model):
                self._show_download = self.enter_context(preparation_line(model))
            case ("downloaded", done_bytes, total_bytes):
                self._show_download(done_bytes, total_bytes)
            case ("prepared",):
                self.close()


def _one_by_one(
    index: Callable[[Sequence[Path]], Report], files: Sequence[Path], manifests: Sequence[Path], failed: list[Failure]
) -> Report:
    """Several files were being read when the worker died. Finished work is kept, so this costs little."""
    indexed, sound = 0, []
    for path in files:
        try:
            indexed += index([path]).indexed
            sound.append(path)
        except DecoderError as error:
            failed.append(Failure(str(path), str(error)))
    rest = index([*sound, *manifests])
    fine = rest.indexed + rest.unchanged
    indexed = min(indexed + rest.indexed, fine)
    return Report(indexed, fine - indexed, sorted([*failed, *rest.failed], key=lambda failure: failure.path))


def _in_worker(function: str, *arguments: Any) -> Any:
    """By name, so that the process that waits for the worker need not import the library."""
    return resolve_name(f"reelseek.jobs.worker:{function}")(*arguments)
