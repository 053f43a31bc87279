"""Checks of the installation, the servers and a library, each with what to do about it."""

import contextlib
import platform
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.engine.local import LocalEngine
from reelseek.engine.opening import open_engine
from reelseek.engine.protocol import require
from reelseek.errors import NotFoundError, ReelseekError
from reelseek.ingest.recipe import following_recipe
from reelseek.places import is_gone
from reelseek.settings import Settings
from reelseek.store.catalog import generations, videos
from reelseek.store.catalog.database import Catalog
from reelseek.store.opening import connect_catalog, exists
from reelseek.types import Generation

_PACKAGES = ("reelseek", "av", "faiss-cpu")
_RUNTIMES = ("openvino", "ctranslate2", "torch", "transformers")
_ROOM_FOR_MODELS = 5e9
_ROOM_TO_WORK = 2e8


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "problem"]
    detail: str


def examine(settings: Settings) -> Iterator[Check]:
    """Downloads nothing, and creates no library."""
    yield _software(settings)
    active: list[Generation] = []
    try:
        with _library(settings) as catalog:
            library_checks = list(_contents(catalog))
            active = list(generations.active(catalog).values())
            settings = following_recipe(catalog, settings)
    except ReelseekError as error:
        library_checks = [Check("library", "note" if isinstance(error, NotFoundError) else "problem", str(error))]
    if not settings.triton_url:
        yield from _local_models(settings)
    if not (settings.database_url and settings.milvus_uri):
        yield _room(settings.library, _ROOM_TO_WORK)
    yield from library_checks
    if settings.triton_url:
        yield from _caught("triton", _served_models(settings, active))
    if settings.milvus_uri:
        yield from _caught("milvus", _milvus(settings, active))


@contextlib.contextmanager
def _library(settings: Settings) -> Iterator[Catalog]:
    place = str(settings.library)
    if exists(settings):
        with contextlib.closing(connect_catalog(settings)) as catalog:
            if catalog.version():
                catalog.migrate()
                yield catalog
                return
        place = catalog.place
    raise NotFoundError(f"there is none yet at {place}. `reelseek index FOLDER` makes it")


def _caught(name: str, checks: Iterator[Check]) -> Iterator[Check]:
    try:
        yield from checks
    except ReelseekError as error:
        yield Check(name, "problem", str(error))


def _software(settings: Settings) -> Check:
    names = [*_PACKAGES, *(["tritonclient"] if settings.triton_url else _RUNTIMES)]
    names += (["pymilvus"] if settings.milvus_uri else []) + (["psycopg"] if settings.database_url else [])
    try:
        versions = ", ".join(f"{name} {version(name)}" for name in names)
    except PackageNotFoundError as error:
        advice = ", or set REELSEEK_TRITON_URL" if error.name in _RUNTIMES else ""
        return Check("software", "problem", f"{error.name} is not installed. Install Reelseek again{advice}.")
    return Check("software", "ok", f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {versions}")


def _local_models(settings: Settings) -> Iterator[Check]:
    engine = LocalEngine(settings.model_cache)
    missing = [model for model in settings.models if not engine.is_ready(model)]
    for model in settings.models:
        if model in missing:
            yield Check("model", "note", f"{model} will be downloaded and prepared when it is first needed")
        else:
            yield Check("model", "ok", f"{model} is ready ({engine.describe(model).fingerprint})")
    yield _room(settings.model_cache, _ROOM_FOR_MODELS if missing else 0)


def _served_models(settings: Settings, active: Iterable[Generation]) -> Iterator[Check]:
    """The library's own encoders, where it has them. Each is run, since Triton calls a dead model ready."""
    engine, own = open_engine(settings), [generation.encoder for generation in active]
    for encoder in own:
        require(engine, encoder)
    for model in dict.fromkeys([*settings.models, *(encoder.model for encoder in own)]):
        if (served := engine.describe(model)).dimensions:
            engine.embed_query(model, "ready")
        yield Check("triton", "ok", f"{model} is served ({served.fingerprint})")


def _milvus(settings: Settings, active: Iterable[Generation]) -> Iterator[Check]:
    from reelseek.store.vectors.milvus.index import MilvusIndex
    from reelseek.store.vectors.milvus.server import Server

    with contextlib.closing(Server.chosen_by(settings)) as server:
        yield Check("milvus", "ok", f"{server.version()} at {server.place}")
        for generation in active:
            with _library(settings) as catalog:
                behind = MilvusIndex(catalog, server, ef=settings.milvus_ef).behind(generation)
            if behind:
                advice = "`reelseek index` or `reelseek reindex --vectors-only` catches it up"
                yield Check("milvus", "note", f"it lacks {behind} vectors of {generation.channel}; {advice}")


def _room(folder: Path, needed: float) -> Check:
    free = shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free
    advice = "" if free >= needed else f"; make room for {needed / 1e9:.1f} GB"
    return Check("disk", "problem" if advice else "ok", f"{free / 1e9:.1f} GB free for {folder}{advice}")


def _contents(catalog: Catalog) -> Iterator[Check]:
    if damage := catalog.damage():
        yield Check("library", "problem", f"the catalog is damaged ({damage}). Restore a backup, or index again")
        return
    held = videos.listed(catalog, WHOLE_LIBRARY).videos
    hours = sum(video.duration_s for video in held) / 3600
    yield Check("library", "ok", f"{len(held)} videos, {hours:.1f} hours, in {catalog.place}")
    troubles = {
        "missing, and still searchable; `reelseek remove` forgets them": [v for v in held if is_gone(v.path)],
        "unfinished; `reelseek index` goes on with them": [v for v in held if "pending" in v.channels.values()],
        "failed in a channel; `reelseek show` says why": [v for v in held if v.errors],
    }
    for trouble, affected in troubles.items():
        if affected:
            yield Check("videos", "note", f"{len(affected)} {trouble} (such as {affected[0].path})")
