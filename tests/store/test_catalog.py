"""The contract of a catalog."""

import math
import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from reelseek import Filter, Library, NotFoundError, StorageError
from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.store.catalog import candidates, evidence, files, identities, keywords, removal, schema, videos
from reelseek.store.catalog import metadata as stored_metadata
from reelseek.store.catalog.database import REVISION
from reelseek.store.catalog.files import File
from reelseek.store.catalog.sqlite import FILE
from reelseek.text import terms
from reelseek.types import Line, Media, Text
from tests.conftest import COMMAND


def add(connection, video_id, *texts, channel="speech"):
    key = identities.insert(connection, "default", video_id, Media(10, 4, 3, True, {}))
    files.attach(connection, key, File(Path(f"/videos/{video_id}.mp4"), 1, 2**62))
    evidence.put_text(connection, key, channel, Text([Line(0, math.inf, text) for text in texts]))
    return key


def test_migrations_give_the_schema(catalog, place):
    url = place.get("database_url", f"sqlite:///{place['library'] / FILE}")
    with sql.create_engine(url, poolclass=sql.NullPool).connect() as connection:
        own = {"include_name": lambda name, *_: not (name or "").startswith("keywords")}
        context = MigrationContext.configure(connection, opts=own)
        assert compare_metadata(context, schema.tables) == []
        assert context.get_current_revision() == schema.REVISION


def test_replicas_that_start_at_once_make_one_library(place, opened):
    environment = os.environ | {f"REELSEEK_{name.upper()}": str(value) for name, value in place.items()}
    command = [COMMAND, "index", place["library"].parent, "--channels", "description"]
    assert [p.wait() for p in [subprocess.Popen(command, env=environment) for _ in range(3)]] == [0, 0, 0]
    with opened(**place).read() as connection:
        assert len(connection.execute(schema.library.select()).all()) == 1


def test_a_library_from_a_later_release_is_refused(catalog, place, opened):
    with catalog.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="later Reelseek"):
        opened(**place)


def test_a_reader_keeps_one_view_while_another_writes(catalog):
    with catalog.read() as connection:
        before = connection.scalar(REVISION)
        with catalog.write() as writer:
            add(writer, "a", "snow")
        assert (connection.scalar(REVISION), identities.with_content(connection, "default", "a")) == (before, None)
    with catalog.read() as connection:
        assert connection.scalar(REVISION) == before + 1


def test_a_write_that_fails_leaves_nothing(catalog):
    with pytest.raises(KeyboardInterrupt), catalog.write() as connection:
        add(connection, "a", "snow")
        raise KeyboardInterrupt
    with catalog.read() as connection:
        assert (connection.scalar(REVISION), identities.with_content(connection, "default", "a")) == (0, None)
        assert not keywords.counts(connection, ["snow"])


def test_writers_take_turns_and_see_each_others_work(catalog):
    def write(_):
        with catalog.write() as connection:
            return connection.scalar(REVISION), identities.with_content(connection, "default", "a") or add(
                connection, "a", "snow"
            )

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(write, range(24))) == [(revision, 1) for revision in range(1, 25)]


def test_many_threads_can_read_inside_a_read(catalog):
    def read(_):
        with catalog.read():
            time.sleep(0.02)
            with catalog.read() as connection:
                return connection.scalar(REVISION)

    with ThreadPoolExecutor(48) as pool:
        assert list(pool.map(read, range(48))) == [0] * 48


def test_a_lock_has_one_holder(catalog, place, opened):
    other, entered = opened(**place), threading.Event()

    def enter():
        with other.exclusive("a"):
            entered.set()

    with catalog.exclusive("a"):
        threading.Thread(target=enter).start()
        with other.exclusive("b"):
            assert not entered.wait(0.3)
    assert entered.wait(10)


def test_keywords_rank_by_bm25(catalog):
    chance = random.Random(0)
    words = [*(f"w{n}" for n in range(30)), "大雪", "straße", "or", "near", "x" * 64]
    often = [1 / rank for rank in range(1, len(words) + 1)]
    with catalog.write() as connection:
        for n in range(40):
            texts = [" ".join(chance.choices(words, often, k=chance.randint(0, 25))) for _ in range(6)]
            add(connection, str(n), *texts, channel="speech" if n % 5 else "description")
    removal.remove(catalog, WHOLE_LIBRARY, ["/videos/2.mp4"], None)
    with catalog.read() as connection:
        rows = connection.execute(schema.passages.select()).all()
    held = {row.id: row.terms.split() for row in rows}
    usual = np.mean([len(passage) for passage in held.values()])

    def bm25(passage, term):
        holders, times = sum(term in other for other in held.values()), passage.count(term)
        rarity = max(math.log((len(held) - holders + 0.5) / (holders + 0.5)), 1e-6)
        return rarity * times / (times + 1.2 * (0.25 + 0.75 * len(passage) / usual))

    with catalog.read() as connection:
        assert keywords.counts(connection, [])[keywords.ALL] == len(held)
        for n in range(30):
            asked = list(dict.fromkeys(terms(" ".join(chance.sample(words, chance.randint(1, 3))), query=True)))
            only = np.array(chance.sample(range(1, 41), 9)) if n % 2 else None
            wanted = [row for row in rows if row.channel == "speech" and (only is None or row.video in only)]
            ranked = sorted((-round(sum(bm25(held[r.id], t) for t in asked), 13), r.id, r.video) for r in wanted)
            found = zip(*keywords.search(connection, only, asked, False, 15)["speech"], strict=True)
            assert list(found) == [row[1:] for row in ranked if row[0]][:15]


def test_text_stays_text(catalog):
    text = f"""O'Neil said "NEAR(a b)" 100% \\x {{c,d}} NULL :terms $1; -- 😀 {"z" * 9000}"""
    metadata = {"a\0b\udc80": "c", "it's": "{%s}", "long": "".join(map(chr, range(0x20000, 0x21000))), "n": 2**70}
    with catalog.write() as connection:
        key = add(connection, "a", text)
        stored_metadata.put(connection, key, metadata)
        files.attach(connection, key, File(Path("/caf\udce9/100%_\\.mp4"), 1, 1))
    with catalog.read() as connection:
        for term in terms(text):
            (found,), _ = keywords.search(connection, None, [term], False, 5)["speech"]
        assert [(p.text, p.end_s) for p in candidates.passages_by_key(connection, None, [found])] == [(text, math.inf)]
        assert videos.by_key(connection, [key])[key].metadata == metadata
        assert list(videos.matching(connection, WHOLE_LIBRARY, Filter(folders=["/caf\udce9"], metadata=metadata))) == [
            key
        ]
        assert list(videos.matching(connection, WHOLE_LIBRARY, Filter(metadata={"it's": "\0\ud800"}))) == []
        picked = WHOLE_LIBRARY.narrowed(
            video_ids=["\0", "\ud800", "a", "') OR ('' = '", "%s :a %(b)s", *map(str, range(70_000))]
        )
        assert list(videos.matching(connection, picked, Filter())) == [key]


def test_ids_and_paths_compare_as_bytes(catalog):
    with catalog.write() as connection:
        keys = [add(connection, name) for name in ("abcdef01", "abcdefff", "abcdf000", "A/b", "a/b", "a-b/c", "a0/d")]
    with catalog.read() as connection:
        for name, count in (("abcdef", "2"), ("ABCDEF", "no")):
            with pytest.raises(NotFoundError, match=f"^{count} videos"):
                videos.key_of(connection, WHOLE_LIBRARY, name)
        assert videos.key_of(connection, WHOLE_LIBRARY, "abcdeff") == keys[1]
        assert list(videos.matching(connection, WHOLE_LIBRARY, Filter(folders=["/videos/a"]))) == [keys[4]]
        assert (
            videos.listed(connection, WHOLE_LIBRARY, 2**70, str(keys[4])).videos
            == videos.listed(connection, WHOLE_LIBRARY).videos[5:]
        )
        assert videos.listed(connection, WHOLE_LIBRARY, None, str(10**17)).videos == []


def test_a_library_gives_the_same_answers_in_either(place, indexed, footage, engine):
    def answers(library):
        queries = ("a red ball", "bakery", "学校停课", "travel in norway", "what did the doctor say?")
        options = ({}, {"group_by": "moment"}, {"filter": Filter(metadata={"tags": "travel"})})
        hits = [hit for query in queries for given in options for hit in library.search(query, **given).results]
        listed = sorted(library.videos().videos, key=lambda video: video.path)
        return listed, [(hit.path, hit.start_s, hit.end_s) for hit in hits], [hit.score for hit in hits]

    with Library(place.pop("library"), engine=engine, **place) as library:
        assert library.index(footage).failed == []
        (*found, scores), (*expected, expected_scores) = answers(library), answers(indexed)
        assert (found, scores) == (expected, pytest.approx(expected_scores, abs=0.01))
        assert (library.index(footage).unchanged, len(library.remove(footage))) == (4, 4)
        assert library.search("bakery").results == []


def test_paired_keywords_find_the_passages_with_two_in_each_channel(catalog):
    with catalog.write() as connection:
        said = [add(connection, str(at), text) for at, text in enumerate(["red", "ball red", "red ball beach", "sea"])]
        written = add(connection, "w", "beach ball", channel="screen")
        found = keywords.search(connection, None, ["red", "ball", "beach"], True, 5)
    assert [found[name][1].tolist() for name in ("speech", "screen", "none")] == [[said[2], said[1]], [written], []]
