"""One generation's collection: its layout, and reading it.

A row has a key, a video and a vector. The row with key 0 is the mark, and alone has a revision: the last one applied,
with its token in the place of a video. It lives among the vectors, so that whatever loses them loses it too.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from pymilvus import DataType, MilvusException
from pymilvus.grpc_gen import common_pb2, milvus_pb2
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from reelseek.store.vectors.marks import Mark
from reelseek.store.vectors.milvus.server import NoCollectionError, Server
from reelseek.store.vectors.tail import Nearest
from reelseek.types import Floats, Ints

MARK = 0
MARK_FIELDS = ("revision", "video")

_HNSW = {"index_type": "HNSW", "metric_type": "IP", "params": {"M": 16, "efConstruction": 200}}
_MOST_HITS = 16_384
# Strong would wait for the server's next tick, up to 200 ms. A mark that lags only makes the tail longer.
_BOUNDED = {"consistency_level": common_pb2.ConsistencyLevel.Bounded, "guarantee_timestamp": 2}


@dataclass(frozen=True)
class Collection:
    server: Server
    name: str
    dimensions: int

    # For some seconds after a restart, a server that calls itself healthy can fail to reach its own parts.
    @retry(retry=retry_if_exception_type(MilvusException), stop=stop_after_attempt(3), wait=wait_fixed(2), reraise=True)
    def create(self, client: Any, timeout_s: float) -> None:
        """Do whichever of its steps are not yet done."""
        schema = client.create_schema().add_field("key", DataType.INT64, is_primary=True)
        schema.add_field("video", DataType.INT64).add_field("revision", DataType.INT64)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=self.dimensions)
        if not client.has_collection(self.name, timeout=timeout_s):
            # One shard keeps writes in order, so that whoever sees the mark sees all that came before it.
            client.create_collection(self.name, schema=schema, num_shards=1, timeout=timeout_s)
        if not client.list_indexes(self.name, timeout=timeout_s):
            client.create_index(self.name, client.prepare_index_params("vector", **_HNSW), timeout=timeout_s)
        client.load_collection(self.name, timeout=timeout_s)

    def mark(self) -> Mark:
        """Revision 0, if there is no collection to search."""
        wanted = {"expr": f"key in [{MARK}]", "output_fields": MARK_FIELDS}
        try:
            found = self.server.ask("Query", milvus_pb2.QueryRequest(collection_name=self.name, **wanted, **_BOUNDED))
        except NoCollectionError:
            return Mark()
        columns = _columns(found)
        return Mark(*(int(columns[name][0]) for name in MARK_FIELDS if len(columns.get(name, ()))))

    def nearest(self, vector: Floats, limit: int, ef: int, where: str) -> Nearest:
        """`where` is built from numbers alone. The mark may be among the hits."""
        limit = min(limit + 1, _MOST_HITS)
        options = {"anns_field": "vector", "metric_type": "IP", "topk": str(limit), "round_decimal": "-1"}
        options["params"] = json.dumps({"ef": max(ef, limit)})
        query = common_pb2.PlaceholderValue(tag="$0", type="FloatVector", values=[vector.astype("<f4").tobytes()])
        request = milvus_pb2.SearchRequest(
            collection_name=self.name,
            nq=1,
            placeholder_group=common_pb2.PlaceholderGroup(placeholders=[query]).SerializeToString(),
            dsl=where,
            dsl_type="BoolExprV1",
            output_fields=["video"],
            search_params=[{"key": name, "value": value} for name, value in options.items()],
            **_BOUNDED,
        )
        found = self.server.ask("Search", request).results
        keys = np.array(found.ids.int_id.data[:], np.int64)
        return Nearest(np.array(found.scores[:], np.float32), keys, _columns(found).get("video", keys))


def _columns(found: Any) -> dict[str, Ints]:
    return {field.field_name: np.array(field.scalars.long_data.data[:], np.int64) for field in found.fields_data}
