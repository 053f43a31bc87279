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
from reelseek.store.catalog.database import REVISION, Catalog
from reelseek.store.vectors import marks, outbox, snapshots
from reelseek.store.vectors.snapshots import DEAD, Snapshot
from reelseek.store.vectors.tail import (
    LONGEST,
    MOST_READ,
    Nearest,
    Tail,
    among,
    merged,
    nearest_in_catalog,
    nearest_rows,
)
from reelseek.types import Floats, Generation, Ints

_MOST_DEAD = 0.25
_ROWS_PASSED_A_READ = 200  # passing over that many rows of a snapshot takes as long as reading one from the catalog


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
        if only is not None and (most := min(len(view.videos) // _ROWS_PASSED_A_READ, MOST_READ)):
            with self._catalog.current() as connection:
                if outbox.are_few(connection, generation, only, most):
                    return nearest_in_catalog(connection, generation, vector, limit, only)
        allowed = view.alive if only is None else among(view.videos, only)
        scores, rows = nearest_rows(view.snapshot.lists, vector, limit, allowed)
        held = Nearest(scores, view.snapshot.keys[rows], view.videos[rows])
        return merged(limit, held, view.tail.nearest(vector, limit, only))

    def sync(self, generation: Generation) -> None:
        """Fold the tail into a new snapshot, once it is long enough to slow searches."""
        self._catalog.require_writable()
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
        return outbox.count_new(self._catalog, generation, 0)

    def drop(self, generation: Generation) -> None:
        self._views.pop(generation.id, None)
        shutil.rmtree(self._folder / str(generation.id), ignore_errors=True)

    def close(self) -> None:
        self._views.clear()

    def _compact(self, connection: Connection, generation: Generation, folder: Path) -> None:
        revision = connection.execute(REVISION).scalar_one()
        base = _usable(connection, generation, folder, snapshots.newest(folder))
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
            mark = marks.issue(self._catalog, generation, revision)
            snapshots.save(folder, base, changed, outbox.new_vectors(connection, generation, base.revision), mark)

    def _view(self, generation: Generation) -> _View:
        folder = self._folder / str(generation.id)
        with self._catalog.read() as connection, self._lock:
            listed = snapshots.newest(folder)  # before the revision, which then cannot be the older of the two
            revision = connection.execute(REVISION).scalar_one()
            view = self._views.get(generation.id)
            if view is None or view.listed != listed or view.tail.revision > revision:
                snapshot = _usable(connection, generation, folder, listed)
                view = _View(listed, snapshot, Tail.after(generation, snapshot.revision))
            if view.tail.revision != revision:
                view = copy.replace(view, tail=view.tail.caught_up(connection, generation, revision))
            self._views[generation.id] = view
            return view


def _usable(connection: Connection, generation: Generation, folder: Path, listed: int) -> Snapshot:
    """A snapshot that this catalog did not feed, as after restoring a backup, is of no use."""
    if listed and marks.is_ours(connection, generation, snapshots.mark_of(folder, listed)):
        return snapshots.load(folder, listed, mapped=True)
    return Snapshot()
