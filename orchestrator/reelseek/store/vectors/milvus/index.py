"""The vector index in Milvus: its graph up to the mark, and an exact tail from the catalog after it."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reelseek.errors import StorageError, VectorIndexError
from reelseek.store.catalog.database import REVISION, Catalog
from reelseek.store.vectors import marks, outbox
from reelseek.store.vectors.marks import Mark
from reelseek.store.vectors.milvus.collection import MARK, Collection
from reelseek.store.vectors.milvus.server import NoCollectionError, Server
from reelseek.store.vectors.milvus.writing import Writer
from reelseek.store.vectors.tail import LONGEST, MOST_READ, Nearest, Tail, merged, nearest_in_catalog
from reelseek.types import Floats, Generation, Ints

_MOST_BEHIND = 16  # longest tails
_MARK_LASTS_S = 1.0


@dataclass(frozen=True)
class _View:
    mark: Mark
    tail: Tail
    expires: float


class MilvusIndex:
    def __init__(self, catalog: Catalog, server: Server, *, ef: int, longest_tail: int = LONGEST) -> None:
        self._catalog, self._server, self._ef, self._longest_tail = catalog, server, ef, longest_tail
        self._library = catalog.unique_id()
        self._views: dict[int, _View] = {}
        self._healers: dict[int, threading.Thread] = {}
        self._counted: set[int] = set()
        self._unsealed: Counter[int] = Counter()
        self._lock = threading.Lock()

    def collection(self, generation: Generation) -> Collection:
        name = f"reelseek_{self._library}_{generation.channel}_{generation.id}"
        return Collection(self._server, name, generation.encoder.dimensions)

    def search(self, generation: Generation, vector: Floats, limit: int, only: Ints | None) -> tuple[Ints, Ints]:
        with self._catalog.current() as connection:
            # A graph search under a narrow filter can end before it has met the rows that pass.
            if only is not None and (len(only) < 2 or outbox.are_few(connection, generation, only, MOST_READ)):
                return nearest_in_catalog(connection, generation, vector, limit, only)
            view = self._view(generation, connection.execute(REVISION).scalar_one())
            held = self._held(generation, view, vector, limit, only)
            if view.mark.revision and not len(held.keys):  # not even the mark: the collection may be gone or emptied
                view = self._view(generation, None)
                held = self._held(generation, view, vector, limit, only)
        held = Nearest(*(column[held.keys != MARK] for column in held))
        return merged(limit, held, view.tail.nearest(vector, limit, only))

    def sync(self, generation: Generation) -> None:
        with self._writer(generation) as writer:
            # Counting reads every row on both sides, so a process does it once.
            self._unsealed[generation.id] += writer.follow(count=generation.id not in self._counted)
            self._counted.add(generation.id)
            if self._unsealed[generation.id] > self._longest_tail:
                writer.seal()
                del self._unsealed[generation.id]

    def rebuild(self, generation: Generation) -> int:
        with self._writer(generation) as writer:
            written = writer.rebuild()
            if written > self._longest_tail:
                writer.seal()
                writer.await_graph(written)
        return written

    def drop(self, generation: Generation) -> None:
        with self._writer(generation) as writer:
            writer.drop()

    def behind(self, generation: Generation) -> int:
        """The number of vectors that Milvus has yet to be given."""
        mark = self.collection(generation).mark()
        with self._catalog.read() as connection:
            since = mark.revision if marks.is_ours(connection, generation, mark) else 0
            return outbox.count_new(connection, generation, since)

    def close(self) -> None:
        self._server.close()

    @contextlib.contextmanager
    def _writer(self, generation: Generation) -> Iterator[Writer]:
        with self._catalog.exclusive(f"milvus-{generation.id}"), self._server.client() as client:
            yield Writer(self._catalog, generation, self.collection(generation), client)
        self._views.pop(generation.id, None)

    def _held(self, generation: Generation, view: _View, vector: Floats, limit: int, only: Ints | None) -> Nearest:
        changed = view.tail.changed
        if only is not None:
            where = f"video in {[0, *np.setdiff1d(only, changed).tolist()]}"  # 0, since a list may not be empty
        else:
            where = f"video not in {changed.tolist()}" if len(changed) else ""
        if view.mark.revision:
            with contextlib.suppress(NoCollectionError):
                return self.collection(generation).nearest(vector, limit, self._ef, where)
        return Tail.after(generation, 0).nearest(vector, limit, None)

    def _view(self, generation: Generation, revision: int | None) -> _View:
        """One that holds all up to `revision`; for None, a new one."""

        def kept() -> _View | None:
            view = self._views.get(generation.id)
            suits = view and revision is not None and view.tail.revision >= revision and time.monotonic() < view.expires
            return view if suits else None

        if view := kept():
            return view
        with self._lock:
            view = self._views[generation.id] = kept() or self._new_view(generation)
        return view

    def _new_view(self, generation: Generation) -> _View:
        old, mark = self._views.pop(generation.id, None), self.collection(generation).mark()
        with self._catalog.read() as connection:  # a new one, which cannot be older than the mark
            revision = connection.execute(REVISION).scalar_one()
            if not marks.is_ours(connection, generation, mark):
                mark = Mark()
            is_same = old and old.mark == mark and old.tail.revision <= revision
            tail = old.tail if old and is_same else Tail.after(generation, mark.revision)
            if tail.revision != revision:
                most = _MOST_BEHIND * self._longest_tail
                behind = outbox.changed_videos(connection, generation, mark.revision, most + 1)
                if not outbox.are_few(connection, generation, behind, self._longest_tail):
                    self._heal(generation)
                    if not outbox.are_few(connection, generation, behind, most):
                        raise VectorIndexError(
                            f"Milvus at {self._server.place} is too far behind the {generation.channel} channel to "
                            "be searched. A running server catches it up; so does `reelseek reindex --vectors-only`."
                        )
                tail = tail.caught_up(connection, generation, revision)
        # With no mark there is nothing to search, and asking for it each time shows that the server is there.
        return _View(mark, tail, time.monotonic() + (_MARK_LASTS_S if mark.revision else 0))

    def _heal(self, generation: Generation) -> None:
        """Sync in the background, since whoever wrote the tail may be gone."""

        def sync() -> None:
            # Searches report a server that is down, and start this again. A closed channel raises ValueError.
            with contextlib.suppress(StorageError, ValueError):
                self.sync(generation)

        if generation.id not in self._healers or not self._healers[generation.id].is_alive():
            self._healers[generation.id] = threading.Thread(target=sync, daemon=True)
            self._healers[generation.id].start()
