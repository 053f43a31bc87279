"""The vector index in this process: a memory-mapped snapshot, an exact tail, and tombstones."""

import copy
import shutil
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from sqlalchemy import Connection

from reelseek.errors import StorageError
from reelseek.store import outbox, snapshots
from reelseek.store.catalog import REVISION, Catalog
from reelseek.store.snapshots import DEAD, Snapshot
from reelseek.store.tail import LONGEST, Nearest, Tail, among, merged, nearest_rows
from reelseek.types import Floats, Generation, Ints

_MOST_DEAD = 0.25


@dataclass(frozen=True)
class _View:
    """One generation as of one revision. Searches share it, so it is replaced and never changed."""

    listed: int
    """The newest snapshot on disk at the time, usable or not."""
    snapshot: Snapshot
    tail: Tail

    @cached_property
    def videos(self) -> Ints:
        return self.snapshot.videos_without(self.tail.changed)

    @cached_property
    def alive(self) -> NDArray[np.bool_] | None:
        """Which of the snapshot's rows count; None for all."""
        return self.videos != DEAD if DEAD in self.videos else None


class EmbeddedIndex:
    def __init__(self, catalog: Catalog, folder: Path, *, longest_tail: int = LONGEST) -> None:
        self._catalog, self._longest_tail = catalog, longest_tail
        self._folder = folder / catalog.library_id()
        self._views: dict[int, _View] = {}
        self._lock = threading.Lock()

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        view = self._view(generation)
        allowed = view.alive if only is None else among(view.videos, only)
        scores, rows = nearest_rows(view.snapshot.lists, vector, limit, allowed)
        held = Nearest(scores, view.snapshot.keys[rows], view.videos[rows])
        return merged(limit, held, view.tail.nearest(vector, limit, only))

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

    def drop(self, generation: Generation) -> None:
        self._views.pop(generation.id, None)
        shutil.rmtree(self._folder / str(generation.id), ignore_errors=True)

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
        with self._catalog.read() as connection, self._lock:
            listed = snapshots.newest(folder)  # before the revision, which then cannot be the older of the two
            revision = connection.execute(REVISION).scalar_one()
            view = self._views.get(generation.id)
            if view is None or view.listed != listed or view.tail.revision > revision:
                snapshot = _usable(folder, listed, revision)
                view = _View(listed, snapshot, Tail.after(generation, snapshot.revision))
            if view.tail.revision != revision:
                view = copy.replace(view, tail=view.tail.caught_up(connection, generation, revision))
            self._views[generation.id] = view
            return view


def _usable(folder: Path, listed: int, revision: int) -> Snapshot:
    """A snapshot from the catalog's future, as after restoring a backup, is of no use."""
    return snapshots.load(folder, listed, mapped=True) if 0 < listed <= revision else Snapshot()
