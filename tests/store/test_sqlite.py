import pytest

from reelseek import StorageError
from reelseek.store.catalog.sqlite import FILE


def test_a_file_that_is_no_catalog_is_left_alone(opened, tmp_path):
    (tmp_path / FILE).write_text("my notes " * 200)
    with pytest.raises(StorageError, match="not a database"):
        opened(library=tmp_path)
    assert (tmp_path / FILE).read_text() == "my notes " * 200
