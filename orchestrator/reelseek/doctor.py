"""Checks of the installation and of a library, each with what to do about it."""

import platform
import shutil
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from reelseek.engine.local import LocalEngine
from reelseek.errors import ReelseekError
from reelseek.library import Library
from reelseek.settings import DEFAULT_TEXT_MODEL, DEFAULT_VISUAL_MODEL, Settings
from reelseek.store.opening import exists

_PACKAGES = ("reelseek", "av", "openvino", "ctranslate2", "faiss-cpu", "torch", "transformers")
_ROOM_FOR_MODELS = 5e9
_ROOM_TO_WORK = 2e8


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "problem"]
    detail: str


def examine(settings: Settings) -> Iterator[Check]:
    """Downloads nothing, and creates no library."""
    try:
        versions = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
        yield Check(
            "software", "ok", f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {versions}"
        )
    except PackageNotFoundError as error:
        yield Check("software", "problem", f"{error.name} is not installed. Install Reelseek again.")

    engine = LocalEngine(settings.model_cache)
    models = (
        settings.visual_model or DEFAULT_VISUAL_MODEL,
        settings.text_model or DEFAULT_TEXT_MODEL,
        settings.speech_model,
    )
    missing = [model for model in models if not engine.is_ready(model)]
    for model in models:
        if model in missing:
            yield Check("model", "note", f"{model} will be downloaded and prepared when it is first needed")
        else:
            yield Check("model", "ok", f"{model} is ready ({engine.describe(model).fingerprint})")
    yield _room(settings.model_cache, _ROOM_FOR_MODELS if missing else 0)
    yield _room(settings.library, _ROOM_TO_WORK)

    if not exists(settings):
        yield Check("library", "note", f"there is none yet at {settings.library}. `reelseek index FOLDER` makes it")
        return
    try:
        with Library(settings.library, engine=engine) as library:
            yield from _contents(library)
    except ReelseekError as error:
        yield Check("library", "problem", str(error))


def _room(folder: Path, needed: float) -> Check:
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    advice = "" if free >= needed else f"; make room for {needed / 1e9:.1f} GB"
    return Check("disk", "problem" if advice else "ok", f"{free / 1e9:.1f} GB free for {folder}{advice}")


def _contents(library: Library) -> Iterator[Check]:
    if damage := library.catalog.damage():
        yield Check("library", "problem", f"the catalog is damaged ({damage}). Restore a backup, or index again")
        return
    videos = library.videos().videos
    hours = sum(video.duration_s for video in videos) / 3600
    yield Check("library", "ok", f"{len(videos)} videos, {hours:.1f} hours, in {library.settings.library}")
    troubles = {
        "missing, and still searchable; `reelseek remove` forgets them": [
            v for v in videos if not Path(v.path).exists()
        ],
        "unfinished; `reelseek index` goes on with them": [v for v in videos if "pending" in v.channels.values()],
        "failed in a channel; `reelseek show` says why": [v for v in videos if v.errors],
    }
    for trouble, affected in troubles.items():
        if affected:
            yield Check("videos", "note", f"{len(affected)} {trouble} (such as {affected[0].path})")
