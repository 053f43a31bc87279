"""What an `Indexer`'s own process does. It keeps its library, with the models, from one call to the next."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reelseek.core.scope import Scope
from reelseek.engine.local import LocalEngine
from reelseek.engine.preparation import ShowDownload
from reelseek.ingest.discovery import discover
from reelseek.isolation import Tell
from reelseek.library import Library
from reelseek.settings import Settings
from reelseek.types import Failure, Report

_TELL_EVERY_S = 0.2

_libraries: dict[Settings, Library] = {}


def index(settings: Settings, scope: Scope, paths: Sequence[Path], options: dict[str, Any], tell: Tell) -> Report:
    if settings not in _libraries:
        _libraries[settings] = Library(settings)
    library = _libraries[settings].as_caller(scope)
    last_step, last_told = "", 0.0

    def progress(step: str, done: float, total: float) -> None:
        nonlocal last_step, last_told
        if step != last_step or done == total or time.monotonic() > last_told + _TELL_EVERY_S:
            last_step, last_told = step, time.monotonic()
            tell(("progress", step, done, total))

    engine = library.engine
    with _telling_of_models(engine, tell) if isinstance(engine, LocalEngine) else contextlib.nullcontext():
        return library.index(*paths, progress=progress, **options)


def find(
    settings: Settings, scope: Scope, paths: Sequence[Path], options: dict[str, Any], tell: Tell
) -> tuple[list[Path], list[Path], list[Failure]]:
    """The media files and manifests under `paths`, and what could not be listed."""
    found = discover(paths, scope)
    return list(found.files), found.manifests, found.failed


def close(tell: Tell) -> None:
    while _libraries:
        _libraries.popitem()[1].close()


@contextlib.contextmanager
def _telling_of_models(engine: LocalEngine, tell: Tell) -> Iterator[None]:
    ended = threading.Event()

    @contextlib.contextmanager
    def preparation(model: str) -> Iterator[ShowDownload]:
        tell(("preparing", model))
        try:
            yield lambda done_bytes, total_bytes: tell(("downloaded", done_bytes, total_bytes))
        finally:
            tell(("prepared",))

    def excuse() -> None:
        """Converting a model, or waiting for another process to, can outlast the time given to a silent worker."""
        while not ended.wait(1):
            if engine.is_preparing():
                tell(("progress", "models", 0, 1))

    engine.show_preparation = preparation
    (excusing := threading.Thread(target=excuse)).start()
    try:
        yield
    finally:
        ended.set()
        excusing.join()
