"""The vector index in this process: a memory-mapped snapshot, an exact tail, and tombstones."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import sqlalchemy as sql
from filelock import FileLock

from reelseek.errors import StorageError
from reelseek.store import outbox, schema, snapshots
from reelseek.store.catalog import REVISION, Catalog
from reelseek.store.outbox import Vectors
from reelseek.store.snapshots import DEAD, Snapshot
from reelseek.types import Floats, Generation, Ints

_LONGEST_TAIL = 4096
_MIN_EF = 256
_ALWAYS_EXACT = 8192
_NARROW = 0.2  # a graph search that may return less than this share of the rows misses near ones
_MOST_DEAD = 0.25


@dataclass(frozen=True)
class _View:
    """One generation as of one revision. Searches share it, so it is replaced and never changed."""

    revision: int
    listed: int
    """The newest snapshot on disk at the time, usable or not."""
    snapshot: Snapshot
    videos: Ints
    """The snapshot's, with tombstones."""
    alive: Any
    """Which of its rows count; None for all."""
    tail: Vectors
    flat: Any


class EmbeddedIndex:
    def __init__(self, catalog: Catalog, folder: Path, *, longest_tail: int = _LONGEST_TAIL) -> None:
        self._catalog, self._longest_tail = catalog, longest_tail
        with catalog.read() as connection:
            self._folder = folder / connection.execute(sql.select(schema.library.c.id)).scalar_one()
        self._views: dict[int, _View] = {}
        self._lock = threading.Lock()

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        view = self._view(generation)
        in_snapshot = view.alive if only is None else np.isin(view.videos, only)
        in_tail = None if only is None else np.isin(view.tail.videos, only)
        old_scores, old = _nearest(view.snapshot.graph, vector, limit, in_snapshot)
        new_scores, new = _nearest(view.flat, vector, limit, in_tail)
        best = np.argsort(-np.concatenate([old_scores, new_scores]), kind="stable")[:limit]
        keys = np.concatenate([view.snapshot.keys[old], view.tail.keys[new]])
        return keys[best], np.concatenate([view.videos[old], view.tail.videos[new]])[best]

    def sync(self, generation: Generation) -> None:
        """Fold the tail into a new snapshot, once it is long enough to slow searches."""
        folder = self._folder / str(generation.id)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"), self._catalog.read() as connection:
                revision = connection.execute(REVISION).scalar_one()
                base = _usable(folder, generation, snapshots.newest(folder), revision)
                if not base.revision:
                    snapshots.clear(folder)
                changed = outbox.changed_videos(connection, generation, base.revision)
                worn = np.count_nonzero(base.videos_without(changed) == DEAD) > _MOST_DEAD * len(base.keys)
                longest = max(self._longest_tail, len(base.keys) // 100)
                if worn or outbox.count_new(connection, generation, base.revision) > longest:
                    kept = None if worn else snapshots.load(folder, base.revision, mapped=False)
                    base = kept or snapshots.empty(generation.encoder.dimensions)
                    snapshots.save(
                        folder, base, changed, outbox.new_vectors(connection, generation, base.revision), revision
                    )
        except (OSError, RuntimeError) as error:
            raise StorageError(f"the index in {folder} cannot be written: {error}. Finished work is kept.") from error

    def _view(self, generation: Generation) -> _View:
        folder = self._folder / str(generation.id)
        with self._lock, self._catalog.read() as connection:
            listed = snapshots.newest(folder)  # before the revision, which then cannot be the older of the two
            revision = connection.execute(REVISION).scalar_one()
            view = self._views.get(generation.id)
            if view and (view.listed, view.revision) == (listed, revision):
                return view
            if view and view.listed == listed:
                snapshot, since, videos, tail = view.snapshot, view.revision, view.videos, view.tail
            else:
                snapshot = _usable(folder, generation, listed, revision)
                since, videos = snapshot.revision, snapshot.videos
                tail = Vectors(videos[:0], videos[:0], np.empty((0, generation.encoder.dimensions), np.float16))
            changed = outbox.changed_videos(connection, generation, since)
            videos = np.where(np.isin(videos, changed), DEAD, videos)
            stays = ~np.isin(tail.videos, changed)
            parts = [[column[stays] for column in vars(tail).values()]]
            parts += [list(vars(chunk).values()) for chunk in outbox.new_vectors(connection, generation, since)]
            tail = Vectors(*map(np.concatenate, zip(*parts, strict=True)))
            flat = faiss.IndexScalarQuantizer(
                tail.values.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT
            )
            flat.add_sa_codes(tail.values.view(np.uint8))
            alive = videos != DEAD
            view = _View(revision, listed, snapshot, videos, None if alive.all() else alive, tail, flat)
            self._views[generation.id] = view
            return view


def _usable(folder: Path, generation: Generation, listed: int, revision: int) -> Snapshot:
    """A snapshot from the catalog's future, as after restoring a backup, is of no use."""
    snapshot = snapshots.load(folder, listed, mapped=True) if 0 < listed <= revision else None
    return snapshot or snapshots.empty(generation.encoder.dimensions)


def _nearest(index: Any, vector: Floats, limit: int, allowed: Any) -> tuple[Floats, Ints]:
    """Scores and row numbers, among the rows where `allowed` is true."""
    count = index.ntotal if allowed is None else int(np.count_nonzero(allowed))
    if not count:
        return np.empty(0, np.float32), np.empty(0, np.int64)
    limit, share = min(limit, count), count / index.ntotal
    chosen = {} if allowed is None else {"sel": faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))}
    is_graph = isinstance(index, faiss.IndexHNSW)
    if is_graph and count > _ALWAYS_EXACT and share > _NARROW:
        options = faiss.SearchParametersHNSW(efSearch=int(max(limit, _MIN_EF) / share), **chosen)
        scores, rows = index.search(vector[None], limit, params=options)
        if rows[0, -1] >= 0:
            return scores[0], rows[0]
    exact = faiss.downcast_index(index.storage) if is_graph else index
    scores, rows = exact.search(vector[None], limit, params=faiss.SearchParameters(**chosen))
    return scores[0], rows[0]
