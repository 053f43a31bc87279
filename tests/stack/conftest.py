import collections
import contextlib

import psycopg
import pytest
from tritonclient.grpc import InferenceServerClient

from reelseek.store.vectors.milvus.server import Server


class Deployment:
    """A new library on the three servers, and what each of the two databases holds of it."""

    def __init__(self, triton, milvus, postgres):
        self.settings = {"triton_url": triton.url, "milvus_uri": milvus.url, "database_url": postgres.new_database()}
        self.environment = {f"REELSEEK_{name.upper()}": value for name, value in self.settings.items()}

    def select(self, query):
        with psycopg.connect(self.settings["database_url"]) as connection:
            return connection.execute(query).fetchall()

    def rows_in_postgres(self):
        return collections.Counter(self.select("SELECT generation, key, video FROM vectors"))

    def rows_in_milvus(self):
        ((library,),) = self.select("SELECT id FROM library")
        return rows_in_milvus(self.settings["milvus_uri"], library)


def rows_in_milvus(uri, library):
    with contextlib.closing(Server(uri, None, deadline_s=20)) as server, server.client() as client:
        return collections.Counter(
            (int(name.rpartition("_")[2]), row["key"], row["video"])
            for name in client.list_collections()
            if library in name
            for row in client.query(name, "key > 0", ["video"], consistency_level="Strong")
        )


def inferences(triton, but=()):
    with InferenceServerClient(triton.url) as client:
        models = client.get_inference_statistics().model_stats
    return sum(model.inference_count for model in models if not model.name.endswith(but))


@pytest.fixture
def deployment(triton, milvus, postgres):
    yield Deployment(triton, milvus, postgres)
    milvus.start()
    postgres.start()
