"""Each archive is a library that the code of its format made from examples/, with what that code read from it."""

import contextlib
import json
import sqlite3
import tarfile

import pytest

from reelseek import Library
from reelseek.store.schema import REVISION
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


@pytest.mark.parametrize("number", range(1, int(REVISION) + 1))
def test_a_library_of_every_format_opens_whole_and_goes_on(number, engine, tmp_path):
    with tarfile.open(HERE / f"{number:04}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    before, expected = rows(tmp_path), json.loads((tmp_path / "expected.json").read_text())
    assert before.pop("alembic_version") == [{"version_num": f"{number:04}"}]
    with Library(tmp_path, engine=engine) as library:
        assert as_in(before, rows(tmp_path)) == before
        assert as_in(expected, contents(library)) == expected
        if "turns" in expected:
            assert library.ask("Summarise the first one.", thread_id="kept").citations[0].title == "Annual review"
        report = library.index(HERE.parents[1] / "examples", channels="visual")
        assert (report.indexed, report.unchanged, report.failed) == (0, 3, [])
