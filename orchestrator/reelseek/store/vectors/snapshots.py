"""The embedded index on disk: a folder for each generation, holding inverted lists as of one revision."""

import math
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from reelseek.store.vectors.marks import Mark
from reelseek.store.vectors.outbox import Vectors
from reelseek.types import Ints

DEAD = 0
"""Stands for the video in rows that no longer count."""

_TRAINING_ROWS_PER_LIST = 40
_ROWS_FOR_ALL_CORES = 250_000  # below this, waking other cores for one search costs the encoders more than it saves
_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Snapshot:
    revision: int = 0
    lists: Any = None
    keys: Ints = field(default_factory=_NO_ROWS.copy)
    videos: Ints = field(default_factory=_NO_ROWS.copy)

    def videos_without(self, changed: Ints) -> Ints:
        return np.where(np.isin(self.videos, changed), DEAD, self.videos)

    def suits(self, rows: int) -> bool:
        """False once the library is twice the size that the lists were made for."""
        return self.lists is not None and self.lists.nlist > _list_count(rows // 2)


def trained(chunks: Iterable[Vectors], rows: int) -> Snapshot:
    """Empty lists, fitted to a sample of the `rows` vectors in `chunks`."""
    count, random = _list_count(rows), np.random.default_rng(0)
    share = count * _TRAINING_ROWS_PER_LIST / rows
    sample = np.concatenate([c.values[random.random(len(c.keys)) < share] for c in chunks], dtype=np.float32)
    lists = faiss.index_factory(sample.shape[1], f"IVF{count},SQ8", faiss.METRIC_INNER_PRODUCT)
    lists.by_residual = False
    lists.cp.min_points_per_centroid = 1  # below its default, faiss prints a warning
    lists.train(sample)
    return Snapshot(0, lists)


def newest(folder: Path) -> int:
    """The revision of the newest snapshot; 0 if there is none."""
    return max((int(path.name) for path in folder.glob("[0-9]*") if path.name.isdigit()), default=0)


def mark_of(folder: Path, revision: int) -> Mark:
    try:
        return Mark(revision, int((folder / f"{revision}/token").read_bytes()))
    except OSError, ValueError:
        return Mark(revision)


def load(folder: Path, revision: int, *, mapped: bool) -> Snapshot:
    """An empty one if it is gone or damaged: the catalog has everything that it held."""
    try:
        keys, videos = np.load(folder / f"{revision}/rows.npy")
        lists = faiss.read_index(str(folder / f"{revision}/lists.faiss"), faiss.IO_FLAG_MMAP_IFC if mapped else 0)
    except OSError, RuntimeError, ValueError, EOFError:
        return Snapshot()
    lists.parallel_mode = int(lists.ntotal > _ROWS_FOR_ALL_CORES)
    return Snapshot(revision, lists, keys, videos) if lists.ntotal == len(keys) else Snapshot()


def save(folder: Path, base: Snapshot, changed: Ints, added: Iterable[Vectors], mark: Mark) -> None:
    """Add to `base`, and publish it in one step as the only snapshot. The caller holds the folder's lock."""
    rows = [np.stack([base.keys, base.videos_without(changed)])]
    for chunk in added:
        base.lists.add(chunk.values.astype(np.float32))
        rows.append(np.stack([chunk.keys, chunk.videos]))
    draft = folder / "draft"
    draft.mkdir(exist_ok=True)
    try:
        (draft / "token").write_text(str(mark.token), encoding="ascii")
        with (draft / "lists.faiss").open("wb") as lists, (draft / "rows.npy").open("wb") as table:
            faiss.write_index(base.lists, faiss.PyCallbackIOWriter(lists.write))
            np.save(table, np.concatenate(rows, axis=1))
            for file in (lists, table):
                file.flush()
                os.fsync(file.fileno())
        shutil.rmtree(folder / str(mark.revision), ignore_errors=True)
        draft.rename(folder / str(mark.revision))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    clear(folder, keep=mark.revision)


def clear(folder: Path, *, keep: int | None = None) -> None:
    for old in folder.glob("[0-9]*"):
        if old.name != str(keep):
            shutil.rmtree(old, ignore_errors=True)


def _list_count(rows: int) -> int:
    return max(min(round(3 * math.sqrt(rows)), rows // _TRAINING_ROWS_PER_LIST), 1)
