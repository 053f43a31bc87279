import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from reelseek import StorageError
from reelseek.store import schema
from reelseek.store.catalog import FILE, REVISION, Catalog


def test_migrations_give_the_schema(tmp_path):
    with Catalog(tmp_path).read() as connection:
        own = {"include_name": lambda name, kind, _: not (kind == "table" and name.startswith("keywords"))}
        context = MigrationContext.configure(connection, opts=own)
        assert compare_metadata(context, schema.tables) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_reader_keeps_one_view_while_another_writes(tmp_path):
    catalog = Catalog(tmp_path)
    with catalog.read() as connection:
        before = connection.scalar(REVISION)
        with catalog.write():
            pass
        assert connection.scalar(REVISION) == before
    with catalog.read() as connection:
        assert connection.scalar(REVISION) == before + 1


def test_a_library_from_a_later_release_is_refused(tmp_path):
    Catalog(tmp_path).close()
    with sqlite3.connect(tmp_path / FILE) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="later Reelseek"):
        Catalog(tmp_path)


def test_a_file_that_is_no_catalog_is_left_alone(tmp_path):
    (tmp_path / FILE).write_text("my notes " * 200)
    with pytest.raises(StorageError, match="not a database"):
        Catalog(tmp_path)
    assert (tmp_path / FILE).read_text() == "my notes " * 200
