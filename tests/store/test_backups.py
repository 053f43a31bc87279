"""Backups, and catalogs that go back in time under their indexes."""

import contextlib
import shutil
import sqlite3

import pytest

from reelseek import Library, StorageError, UsageError
from reelseek.store.catalog import keys
from reelseek.store.catalog.sqlite import FILE
from reelseek.store.jobs import uploads
from reelseek.store.vectors.embedded import EmbeddedIndex
from tests.conftest import names
from tests.releases.make import contents
from tests.store.vectors import Store

PAIRS = [("sqlite", "postgres"), ("postgres", "sqlite")]


def settings_for(request, kind, folder):
    if kind == "sqlite":
        return {"library": folder}
    url = request.getfixturevalue("postgres").new_database()
    return {"library": folder, "database_url": url, "uploads": folder / "uploads"}


def opened_library(engine, settings):
    return Library(settings["library"], engine=engine, **{k: v for k, v in settings.items() if k != "library"})


def fill(library, footage):
    """Returns the upload's video, and a key to it."""
    with uploads.incoming(library.settings.upload_folder) as folder:
        for name in ("v3.mp4", "v3.zh.srt"):
            shutil.copy(footage / name, folder)
        upload = uploads.keep(folder) / "v3.mp4"
    library.index(upload, collection="north", channels="speech,description")
    library.index(footage / "v1.mp4", channels="visual", metadata={"title": "Regatta"})
    key = library.add_key("north", "north")
    library.ask("学校为什么停课？", thread_id="own")
    library.as_key("north").ask("学校为什么停课？", thread_id="theirs")
    return library.video(upload), key


@pytest.mark.parametrize("kinds", [("sqlite", "sqlite"), *(pytest.param(p, marks=pytest.mark.stack) for p in PAIRS)])
def test_a_backup_restores_whole_in_another_place(request, kinds, engine, footage, tmp_path):
    first, second = (settings_for(request, kind, tmp_path / name) for kind, name in zip(kinds, "ab", strict=True))
    with opened_library(engine, first) as library:
        upload, key = fill(library, footage)
        before = str(contents(library)).replace(str(tmp_path / "a"), str(tmp_path / "b"))
        scores = [hit.score for hit in library.search("学校停课").results]
        library.backup(tmp_path / "backup")
    shutil.rmtree(tmp_path / "a")
    with opened_library(engine, second) as library:
        assert library.restore(tmp_path / "backup") is None
        assert str(contents(library)).replace(str(tmp_path / "a"), str(tmp_path / "b")) == before
        assert [hit.score for hit in library.search("学校停课").results] == scores
        assert library.original(upload.video_id).path.is_relative_to(tmp_path / "b/uploads")
        assert keys.scope_of_secret(library.catalog, key.encode()).collections == {"north"}
        assert library.as_key("north").turns("theirs")[0].reply.citations[0].video_id == upload.video_id
        report = library.index(tmp_path / "b/uploads", footage / "talks/v2.mp4", channels="description")
        assert (report.indexed, report.unchanged, len(library.videos().videos)) == (1, 1, 3)


def test_a_restore_is_seen_by_an_open_library_and_loses_nothing(place, engine, footage, tmp_path):
    place |= {"uploads": tmp_path / "uploads"}
    with opened_library(engine, place) as library, opened_library(engine, place) as server:
        upload, key = fill(library, footage)
        library.backup(tmp_path / "backup")
        library.remove(upload.video_id, footage / "v1.mp4")
        library.index(footage / "talks/v2.mp4", channels="visual")
        library.revoke_key("north")
        assert names(server.search("a red ball", channels="visual")) == ["v2.mp4"]

        set_aside = library.restore(tmp_path / "backup")
        assert names(server.search("a red ball", channels="visual")) == ["v1.mp4"]
        assert server.frame(upload.video_id, 1)
        assert keys.scope_of_secret(server.catalog, key.encode()) is None
        library.restore(set_aside)
        assert names(server.search("a red ball", channels="visual")) == ["v2.mp4"]
        assert list((tmp_path / "uploads").iterdir()) == []


def test_a_wrong_backup_or_target_changes_nothing(library, footage, tmp_path):
    library.index(footage / "v1.mp4", channels="description")
    backup = library.backup(tmp_path / "backup")
    with pytest.raises(UsageError, match="exists"):
        library.backup(backup)
    with pytest.raises(UsageError, match="is not a backup"):
        library.restore(footage)
    whole = (backup / FILE).read_bytes()
    (backup / FILE).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(StorageError, match=str(backup)):
        library.restore(backup)
    assert len(library.videos().videos) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["backup", "library"]


def copy_database(source, target):
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)


@pytest.fixture(params=["embedded", pytest.param("milvus", marks=pytest.mark.stack)])
def open_index(request, tmp_path):
    if request.param == "embedded":
        return lambda catalog: EmbeddedIndex(catalog, tmp_path / "index", longest_tail=50)
    from reelseek.store.vectors.milvus.index import MilvusIndex
    from reelseek.store.vectors.milvus.server import Server

    url = request.getfixturevalue("milvus").url
    return lambda catalog: MilvusIndex(catalog, Server(url, None, deadline_s=20), ef=256)


def test_an_index_from_a_lost_future_is_not_trusted_once_the_revisions_pass_it(opened, open_index, tmp_path):
    store = Store(opened(library=tmp_path))
    store.put("a", 100)
    store.put("b", 100)
    copy_database(tmp_path / FILE, tmp_path / "backup")
    truth = dict(store.truth)
    store.put("a", 0)
    store.put("b", 90)
    open_index(store.catalog).sync(store.generation)

    copy_database(tmp_path / "backup", tmp_path / FILE)
    store.truth = truth
    for _ in range(3):
        store.put("b", 80)
    index = open_index(store.catalog)
    assert [store.recall(index) for _ in range(5)] == [1] * 5
    index.sync(store.generation)
    assert store.recall(index) == 1


def test_a_copy_of_a_library_has_its_own_name_on_a_server_and_a_moved_one_keeps_it(opened, tmp_path):
    catalog = opened(library=tmp_path / "a")
    name = catalog.unique_id()
    catalog.close()
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    (tmp_path / "a").rename(tmp_path / "moved")
    assert opened(library=tmp_path / "moved").unique_id() == name != opened(library=tmp_path / "copy").unique_id()


@pytest.mark.stack
def test_a_copy_of_a_database_has_its_own_name_on_a_server(opened, postgres):
    import psycopg

    url = postgres.new_database()
    catalog = opened(database_url=url)
    name = catalog.unique_id()
    catalog.close()
    database = url.rpartition("/")[2]
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database}_copy TEMPLATE {database}")
    assert opened(database_url=url).unique_id() == name != opened(database_url=f"{url}_copy").unique_id()
