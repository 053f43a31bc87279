"""The vector index in this process: a memory-mapped snapshot, an exact tail, and tombstones."""

import math
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import sqlalchemy as sql
from filelock import FileLock
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.errors import StorageError
from reelseek.store import outbox, schema, snapshots
from reelseek.store.catalog import REVISION, Catalog
from reelseek.store.outbox import Vectors
from reelseek.store.snapshots import DEAD, Snapshot
from reelseek.types import Floats, Generation, Ints

_LONGEST_TAIL = 4096
_MOST_DEAD = 0.25


@dataclass(frozen=True)
class _View:
    """One generation as of one revision. Searches share it, so it is replaced and never changed."""

    revision: int
    listed: int
    """The newest snapshot on disk at the time, usable or not."""
    snapshot: Snapshot
    tail: Vectors

    @cached_property
    def alive(self) -> NDArray[np.bool_] | None:
        """Which of the snapshot's rows count; None for all."""
        return self.snapshot.videos != DEAD if DEAD in self.snapshot.videos else None

    @cached_property
    def flat(self) -> Any:
        values = self.tail.values
        flat = faiss.index_factory(values.shape[1], "SQfp16", faiss.METRIC_INNER_PRODUCT)
        flat.add_sa_codes(values.view(np.uint8))
        return flat


class EmbeddedIndex:
    def __init__(self, catalog: Catalog, folder: Path, *, longest_tail: int = _LONGEST_TAIL) -> None:
        self._catalog, self._longest_tail = catalog, longest_tail
        with catalog.read() as connection:
            self._folder = folder / connection.execute(sql.select(schema.library.c.id)).scalar_one()
        self._views: dict[int, _View] = {}
        self._lock = threading.Lock()

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        view = self._view(generation)
        snapshot, tail = view.snapshot, view.tail
        old_scores, old = _nearest(
            snapshot.lists, vector, limit, view.alive if only is None else _among(snapshot.videos, only)
        )
        new_scores, new = _nearest(view.flat, vector, limit, None if only is None else _among(tail.videos, only))
        best = np.argsort(-np.concatenate([old_scores, new_scores]), kind="stable")[:limit]
        keys = np.concatenate([snapshot.keys[old], tail.keys[new]])
        return keys[best], np.concatenate([snapshot.videos[old], tail.videos[new]])[best]

    def sync(self, generation: Generation) -> None:
        """Fold the tail into a new snapshot, once it is long enough to slow searches."""
        folder = self._folder / str(generation.id)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"), self._catalog.read() as connection:
                self._compact(connection, generation, folder)
        except (OSError, RuntimeError) as error:
            raise StorageError(f"the index in {folder} cannot be written: {error}. Finished work is kept.") from error

    def rebuild(self, generation: Generation) -> int:
        snapshots.clear(self._folder / str(generation.id))
        self.sync(generation)
        with self._catalog.read() as connection:
            return outbox.count_new(connection, generation, 0)

    def close(self) -> None:
        self._views.clear()

    def _compact(self, connection: Connection, generation: Generation, folder: Path) -> None:
        revision = connection.execute(REVISION).scalar_one()
        base = _usable(folder, snapshots.newest(folder), revision)
        if not base.revision:
            snapshots.clear(folder)
        changed = outbox.changed_videos(connection, generation, base.revision)
        kept = int(np.count_nonzero(base.videos_without(changed) != DEAD))
        new = outbox.count_new(connection, generation, base.revision)
        worn = kept < (1 - _MOST_DEAD) * len(base.keys)
        if kept + new <= self._longest_tail:
            snapshots.clear(folder)
        elif worn or new > max(self._longest_tail, kept // 100):
            base = (
                snapshots.load(folder, base.revision, mapped=False)
                if base.suits(kept + new) and not worn
                else Snapshot()
            )
            if not base.revision:
                base = snapshots.trained(outbox.new_vectors(connection, generation, 0), kept + new)
            snapshots.save(folder, base, changed, outbox.new_vectors(connection, generation, base.revision), revision)

    def _view(self, generation: Generation) -> _View:
        folder = self._folder / str(generation.id)
        with self._lock, self._catalog.read() as connection:
            listed = snapshots.newest(folder)  # before the revision, which then cannot be the older of the two
            revision = connection.execute(REVISION).scalar_one()
            view = self._views.get(generation.id)
            if view is None or view.listed != listed:
                snapshot = _usable(folder, listed, revision)
                no_values = np.empty((0, generation.encoder.dimensions), np.float16)
                view = _View(
                    snapshot.revision, listed, snapshot, Vectors(snapshot.keys[:0], snapshot.keys[:0], no_values)
                )
            if view.revision != revision:
                view = _caught_up(connection, generation, view, revision)
            self._views[generation.id] = view
            return view


def _caught_up(connection: Connection, generation: Generation, view: _View, revision: int) -> _View:
    changed = outbox.changed_videos(connection, generation, view.revision)
    stays = ~np.isin(view.tail.videos, changed)
    parts = [[column[stays] for column in vars(view.tail).values()]]
    parts += [list(vars(chunk).values()) for chunk in outbox.new_vectors(connection, generation, view.revision)]
    snapshot = replace(view.snapshot, videos=view.snapshot.videos_without(changed))
    return _View(revision, view.listed, snapshot, Vectors(*map(np.concatenate, zip(*parts, strict=True))))


def _usable(folder: Path, listed: int, revision: int) -> Snapshot:
    """A snapshot from the catalog's future, as after restoring a backup, is of no use."""
    return snapshots.load(folder, listed, mapped=True) if 0 < listed <= revision else Snapshot()


def _among(videos: Ints, only: Ints) -> NDArray[np.bool_]:
    wanted = np.zeros(max(videos.max(initial=0), only.max(initial=0)) + 1, np.bool_)
    wanted[only] = True
    return wanted.take(videos)


def _nearest(index: Any, vector: Floats, limit: int, allowed: NDArray[np.bool_] | None) -> tuple[Floats, Ints]:
    """Scores and row numbers, among the rows where `allowed` is true."""
    count = 0 if index is None else index.ntotal if allowed is None else int(np.count_nonzero(allowed))
    if not count:
        return np.empty(0, np.float32), np.empty(0, np.int64)
    chosen = {} if allowed is None else {"sel": faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))}
    options = faiss.SearchParameters(**chosen)
    if isinstance(index, faiss.IndexIVF):
        # As many allowed rows are read whatever the filter, so a narrow one has every list searched.
        scanned = 50 * index.ntotal**0.6  # all of 17,000, half of 100,000, a fifth of a million
        options = faiss.SearchParametersIVF(nprobe=min(math.ceil(index.nlist * scanned / count), index.nlist), **chosen)
    scores, rows = index.search(vector[None], min(limit, count), params=options)
    return scores[rows >= 0], rows[rows >= 0]
