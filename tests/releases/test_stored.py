"""Each archive is a library that the code of its format made from examples/, with what that code read from it.

0003-threads.sql.xz is a dump of a thread as format 0003 kept it in PostgreSQL, and 0003-threads.json has its turns.
"""

import contextlib
import json
import lzma
import os
import shutil
import sqlite3
import tarfile
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sql
from alembic import command, config

from reelseek import Library, NotFoundError, StorageError
from reelseek.store.catalog import keywords, recipes
from reelseek.store.catalog.schema import REVISION
from tests.ingest.test_identity import remux
from tests.releases.make import HERE, contents


def rows(folder):
    with contextlib.closing(sqlite3.connect(folder / "catalog.sqlite")) as database:
        database.row_factory = sqlite3.Row
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return {name: list(map(dict, database.execute(f"SELECT * FROM {name}"))) for name in tables}


def as_in(old, new):
    """`new`, without the fields that have been added since `old`."""
    if isinstance(old, dict):
        return {name: as_in(old[name], new[name]) for name in old}
    return [as_in(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


FORMATS = [f"{number:04}" for number in range(1, int(REVISION) + 1)]
READERS = {"JSON": json.loads, "BOOLEAN": bool}
EXAMPLES = HERE.parents[1] / "examples"


def unpacked(name, folder):
    """What the code of that format read from the library."""
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "expected.json").read_text())


def assert_whole_and_usable(library, expected):
    assert as_in(expected, contents(library)) == expected
    recipe = recipes.current(library.catalog)
    assert (recipe["speech_model"], recipe["frame_interval_s"]) == ("openai/whisper-tiny", 2.5)
    if "turns" in expected:
        assert library.ask("Summarise the first one.", thread_id="kept").citations[0].title == "Annual review"
    report = library.index(EXAMPLES, channels="visual,speech", collection="default")
    assert (report.indexed, report.unchanged, report.failed) == (0, 3, [])


@pytest.mark.parametrize("name", FORMATS)
def test_a_library_of_every_format_opens_whole_and_goes_on(name, engine, tmp_path):
    expected, before = unpacked(name, tmp_path), rows(tmp_path)
    assert before.pop("alembic_version") == [{"version_num": name}]
    with Library(tmp_path, engine=engine, speech_model="openai/whisper-small") as library:
        assert all(counter in rows(tmp_path)["sqlite_sequence"] for counter in before.pop("sqlite_sequence"))
        assert as_in(before, rows(tmp_path)) == before
        assert_whole_and_usable(library, expected)
    assert list(tmp_path.glob("threads.sqlite*")) == []


@pytest.mark.stack
@pytest.mark.parametrize("name", FORMATS)
def test_the_same_rows_in_postgres_open_whole(name, engine, postgres, tmp_path):
    expected, url = unpacked(name, tmp_path), postgres.new_database()
    with sql.create_engine(url.replace("://", "+psycopg://"), poolclass=sql.NullPool).begin() as connection:
        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "reelseek.store.catalog:migrations")
        command.upgrade(settings, name)
        copy_rows(rows(tmp_path), connection)
    if (tmp_path / "threads.sqlite").exists():
        with psycopg.connect(url) as connection:
            connection.execute(lzma.decompress((HERE / "0003-threads.sql.xz").read_bytes()).decode())
        expected["turns"] = json.loads((HERE / "0003-threads.json").read_text())
    with Library(tmp_path / "unused", engine=engine, database_url=url) as library:
        assert_whole_and_usable(library, expected)


def copy_rows(stored, connection):
    tables = sql.MetaData()
    tables.reflect(connection)
    connection.exec_driver_sql("DELETE FROM library")
    for table in tables.sorted_tables:
        readers = {c.name: READERS.get(type(c.type).__name__, lambda value: value) for c in table.c}
        for row in stored[table.name] if table.name != "alembic_version" else ():
            values = {name: value if value is None else readers[name](value) for name, value in row.items()}
            connection.execute(table.insert(), values)
        if table.autoincrement_column is not None:
            connection.exec_driver_sql(f"SELECT setval(pg_get_serial_sequence('{table.name}', 'id'), 10000)")
    keywords.recount_lengths(connection)


@pytest.mark.parametrize("name", FORMATS[-2:])
def test_a_library_that_cannot_be_written_is_searched_and_left_as_it_is(name, engine, tmp_path, monkeypatch):
    expected = unpacked(name, tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    access = os.access

    def as_on_a_read_only_disk(path, mode):  # permissions would not stop root
        return access(path, mode) and not (mode == os.W_OK and Path(path).is_relative_to(tmp_path))

    monkeypatch.setattr(os, "access", as_on_a_read_only_disk)
    with Library(tmp_path, engine=engine) as library:
        assert as_in(expected, contents(library)) == expected
        first = library.ask("When will the bakery open?")
        assert first.citations[0].title == "Annual review"
        summary = library.ask("Summarise the first one", thread_id=first.thread_id)
        assert {citation.video_id for citation in summary.citations} == {first.results[0].video_id}
        with pytest.raises(NotFoundError, match="only while it is open"):
            library.ask("Summarise the first one", thread_id="earlier")
        with pytest.raises(StorageError, match="is read-only"):
            library.index(EXAMPLES)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == files


def test_a_video_from_before_signatures_keeps_its_id_when_it_is_retagged(engine, tmp_path):
    unpacked("0003", tmp_path / "library")
    path = shutil.copy2(EXAMPLES / "reel.mp4", tmp_path)
    with Library(tmp_path / "library", engine=engine) as library:
        library.index(path, channels="description")
        video_id = library.video(path).video_id
        remux(Path(path), title="Retagged")
        library.index(path, channels="description")
        assert (library.video(path).video_id, library.video(path).title) == (video_id, "Retagged")
