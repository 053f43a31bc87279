import shutil

import pytest

from reelseek.store.vectors.embedded import EmbeddedIndex
from tests.store.vectors import DIMENSIONS, Store


@pytest.mark.parametrize("harm", ["delete", "truncate"])
def test_a_lost_snapshot_is_rebuilt_from_the_catalog(opened, tmp_path, harm):
    store = Store(opened(library=tmp_path))
    index = EmbeddedIndex(store.catalog, tmp_path / "index", longest_tail=50)
    store.put("a", 200)
    index.sync(store.generation)
    (lists,) = tmp_path.rglob("*.faiss")
    if harm == "delete":
        shutil.rmtree(tmp_path / "index")
    else:
        lists.write_bytes(lists.read_bytes()[:999])
    fresh = EmbeddedIndex(store.catalog, tmp_path / "index", longest_tail=50)
    assert store.recall(fresh) == 1
    fresh.sync(store.generation)
    assert lists.stat().st_size > 200 * DIMENSIONS
