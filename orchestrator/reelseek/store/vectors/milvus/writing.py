"""Bringing a collection up to the catalog. Each step may be repeated, and the mark moves last."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from reelseek.errors import VectorIndexError
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.statements import batches
from reelseek.store.vectors import marks, outbox
from reelseek.store.vectors.marks import Mark
from reelseek.store.vectors.milvus.collection import MARK, MARK_FIELDS, Collection
from reelseek.store.vectors.outbox import Vectors
from reelseek.types import Generation, Ints

_VIDEOS_AT_ONCE = 256
_VALUES_AT_ONCE = 2_000_000  # 8 MB a request
_CALL_S = 20
_LOAD_S = 120


@dataclass(frozen=True)
class Writer:
    """Its user holds the catalog's lock on the collection."""

    catalog: Catalog
    generation: Generation
    collection: Collection
    client: Any

    def follow(self, *, count: bool) -> int:
        """Apply what is new, and return the number of vectors written. A collection that does not come from this
        catalog's past is made anew; so, with `count`, is one that ends up with too many rows or too few."""
        self.collection.create(self.client, _LOAD_S)
        rows = self._query(f"key in [{MARK}]", *MARK_FIELDS)
        mark = Mark(*(rows[0][name] for name in MARK_FIELDS)) if rows else Mark()
        if not marks.is_ours(self.catalog, self.generation, mark):
            return self.rebuild()
        written, mark = self._apply_all(mark)
        return self.rebuild() if count and not self._adds_up(mark) else written

    def drop(self) -> None:
        self.client.drop_collection(self.collection.name, timeout=_CALL_S)

    def rebuild(self) -> int:
        self.drop()
        self.collection.create(self.client, _LOAD_S)
        return self._apply_all(Mark())[0]

    def seal(self) -> None:
        """Milvus builds the graph only for rows that it has sealed. Until then it searches them slowly or roughly."""
        self.client.flush(self.collection.name, timeout=_LOAD_S)

    def await_graph(self, rows: int) -> None:
        """Until it is built, and then until searches use it."""
        name = self.collection.name
        while (graph := self.client.describe_index(name, "vector", timeout=_CALL_S))["pending_index_rows"]:
            if graph["state"] == "Failed":
                raise VectorIndexError(f"Milvus could not build the graph of {name}. Its log says why.")
            time.sleep(1)
        for _ in range(_LOAD_S):
            if sum(part.num_rows for part in self.client.list_loaded_segments(name, timeout=_CALL_S)) >= rows:
                return
            time.sleep(1)

    def _apply_all(self, mark: Mark) -> tuple[int, Mark]:
        written = 0
        while True:
            changes = outbox.next_changes(self.catalog, self.generation, mark.revision, _VIDEOS_AT_ONCE)
            if not changes:
                return written, mark
            for videos in batches((change.video for change in changes), _VIDEOS_AT_ONCE):
                written += self._replace(np.array(videos))
            mark = marks.issue(self.catalog, self.generation, changes[-1].revision)
            self._query(f"key in [{MARK}]", "key")  # returns once the rows above can be searched
            nowhere = np.zeros(self.collection.dimensions, np.float32)
            row = {"key": MARK, "revision": mark.revision, "video": mark.token, "vector": nowhere}
            self.client.upsert(self.collection.name, [row], timeout=_CALL_S)

    def _replace(self, videos: Ints) -> int:
        # Milvus first: whatever it holds is then no newer than what the catalog gives, even if the lock was lost.
        held = [row["key"] for row in self._query(f"video in {videos.tolist()} and key != {MARK}", "key")]
        present = outbox.vectors_of(self.catalog, self.generation, videos)
        for keys in batches(np.setdiff1d(held, present.keys).tolist()):
            self.client.delete(self.collection.name, ids=keys, timeout=_CALL_S)
        # An upsert is a delete and an insert, and every later search would pay for the deletes.
        is_held = np.isin(present.keys, held)
        self._write(self.client.upsert, present, np.flatnonzero(is_held))
        self._write(self.client.insert, present, np.flatnonzero(~is_held))
        return len(present.keys)

    def _write(self, send: Any, vectors: Vectors, rows: Ints) -> None:
        for batch in batches(rows, _VALUES_AT_ONCE // self.collection.dimensions):
            columns = (vectors.keys[batch].tolist(), vectors.videos[batch].tolist(), vectors.values[batch].astype("f"))
            data = [{"key": k, "video": v, "revision": 0, "vector": x} for k, v, x in zip(*columns, strict=True)]
            send(self.collection.name, data, timeout=_CALL_S)

    def _adds_up(self, mark: Mark) -> bool:
        with self.catalog.read() as connection:
            if outbox.next_changes(connection, self.generation, mark.revision, 1):
                return True  # the catalog has moved on, so the two cannot be compared
            expected = outbox.count_new(connection, self.generation, 0)
        return bool(self._query(f"key != {MARK}", "count(*)")[0]["count(*)"] == expected)

    def _query(self, where: str, *fields: str) -> list[dict[str, int]]:
        options = {"output_fields": list(fields), "consistency_level": "Strong", "timeout": _CALL_S}
        return list(self.client.query(self.collection.name, where, **options))
