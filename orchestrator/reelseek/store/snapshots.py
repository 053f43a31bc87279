"""The embedded index on disk: a folder for each generation, holding an HNSW graph as of one revision."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from reelseek.store.outbox import Vectors
from reelseek.types import Ints

DEAD = 0
"""Stands for the video in rows that no longer count, since HNSW cannot delete."""

_LINKS = 16
_EF_CONSTRUCTION = 200


@dataclass(frozen=True)
class Snapshot:
    revision: int
    graph: Any
    keys: Ints
    videos: Ints

    def videos_without(self, changed: Ints) -> Ints:
        return np.where(np.isin(self.videos, changed), DEAD, self.videos) if len(changed) else self.videos


def empty(dimensions: int) -> Snapshot:
    graph = faiss.IndexHNSWSQ(dimensions, faiss.ScalarQuantizer.QT_fp16, _LINKS, faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction = _EF_CONSTRUCTION
    return Snapshot(0, graph, np.empty(0, np.int64), np.empty(0, np.int64))


def newest(folder: Path) -> int:
    """The revision of the newest snapshot; 0 if there is none."""
    names = os.listdir(folder) if folder.is_dir() else ()  # noqa: PTH208  (runs for every search)
    return max((int(name) for name in names if name.isdigit()), default=0)


def load(folder: Path, revision: int, *, mapped: bool) -> Snapshot | None:
    """None if it is gone or damaged: the catalog has everything that it held."""
    try:
        keys, videos = np.load(folder / f"{revision}/rows.npy")
        graph = faiss.read_index(str(folder / f"{revision}/graph.faiss"), faiss.IO_FLAG_MMAP_IFC if mapped else 0)
    except (OSError, RuntimeError, ValueError, EOFError):
        return None
    return Snapshot(revision, graph, keys, videos) if graph.ntotal == len(keys) else None


def save(folder: Path, base: Snapshot, changed: Ints, added: Iterable[Vectors], revision: int) -> None:
    """Add to `base`, and publish it in one step as the only snapshot. The caller holds the folder's lock."""
    rows = [np.stack([base.keys, base.videos_without(changed)])]
    for chunk in added:
        base.graph.add(chunk.values.astype(np.float32))
        rows.append(np.stack([chunk.keys, chunk.videos]))
    draft = folder / "draft"
    draft.mkdir(exist_ok=True)
    try:
        with (draft / "graph.faiss").open("wb") as graph, (draft / "rows.npy").open("wb") as table:
            faiss.write_index(base.graph, faiss.PyCallbackIOWriter(graph.write))
            np.save(table, np.concatenate(rows, axis=1))
            for file in (graph, table):
                file.flush()
                os.fsync(file.fileno())
        shutil.rmtree(folder / str(revision), ignore_errors=True)
        draft.rename(folder / str(revision))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    clear(folder, keep=revision)


def clear(folder: Path, *, keep: int | None = None) -> None:
    for old in folder.glob("[0-9]*"):
        if old.name != str(keep):
            shutil.rmtree(old, ignore_errors=True)
