"""Changing a library's encoders."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from examples.studio import ball, chart, film, night, write
from reelseek import Library, ModelError, NotFoundError
from reelseek.engine import repository
from reelseek.engine.local import LocalEngine
from reelseek.settings import DEFAULT_VISUAL_MODEL
from reelseek.store.catalog import generations, progress, recipes
from tests.conftest import COMMAND, Counting, names, run, soon, unavailable
from tests.engine.checkpoints import other_encoder
from tests.interfaces.test_api import serving


@pytest.fixture(scope="module")
def both(rival):
    engine = LocalEngine(rival["model_cache"])
    engine.describe(rival["visual_model"])
    return engine


@pytest.fixture
def old(tmp_path, videos, both):
    with Library(tmp_path / "library", engine=both) as library:
        assert library.index(*videos.glob("*.mp4"), write(videos / "v5.mp4", film((chart, 4)))).failed == []
        yield library


@pytest.fixture
def new(old, both, rival):
    with Library(old.settings.library, engine=both, **rival) as library:
        yield library


def encoder(library, channel="visual"):
    with library.catalog.read() as connection:
        return generations.active(connection)[channel].encoder.model


def seen(library):
    return {hit.path: hit.score for hit in library.search("a red ball", channels="visual").results}


def test_the_result_is_that_of_a_new_library_and_can_be_undone_until_it_is_dropped(
    old, new, videos, both, rival, tmp_path
):
    before = seen(old)
    (planned,) = new.reindex(dry_run=True).changes
    assert (planned.channel, planned.videos, planned.duration_s, seen(old)) == ("visual", 3, 34, before)
    assert 0 < planned.estimate_s < 30

    done = new.reindex()
    assert (done.switched, done.failed, new.reindex().changes) == (True, [], [])
    with Library(tmp_path / "fresh", engine=both, **rival) as fresh:
        fresh.index(*videos.glob("*.mp4"), channels="visual")
        assert seen(old) == pytest.approx(seen(fresh), abs=1e-3) != before

    old.index(late := write(videos / "late.mp4", film((night, 3))))
    assert old.roll_back().switched
    assert (encoder(old), names(old.search("a red ball"))[0]) == (DEFAULT_VISUAL_MODEL, "v1.mp4")
    assert seen(old).items() > before.items() and str(late) in seen(old)
    assert new.reindex().changes[0].videos == 0
    assert old.drop_old() == [("visual", DEFAULT_VISUAL_MODEL)]
    assert len(seen(old)) == 4
    with pytest.raises(NotFoundError, match="no earlier generation"):
        old.roll_back()


def test_a_new_text_encoder_needs_no_file_and_redoes_no_transcript(old, videos):
    name, exporter = other_encoder()
    exporter.describe(name)
    transcript, engine = old.transcript(videos / "v3.mp4"), Counting(old.engine)
    old.engine._exports[name] = exporter._exports[name]
    shutil.rmtree(videos)
    with Library(old.settings.library, engine=engine, text_model=name) as library:
        done = library.reindex()
    assert ([change.channel for change in done.changes], done.failed) == (["description", "speech"], [])
    assert set(engine.calls) == {"describe", "reference", "embed_passages"}
    assert (encoder(old, "speech"), old.transcript(videos / "v3.mp4")) == (name, transcript)


def test_frame_settings_count_only_when_they_are_given(old):
    with Library(old.settings.library, engine=old.engine, frame_interval_s=10) as library:
        assert library.reindex().switched
    assert old.reindex().changes == []


def test_another_speech_model_redoes_the_transcripts(old):
    with Library(old.settings.library, engine=old.engine, speech_model="another") as library:
        assert [(change.channel, change.videos) for change in library.reindex().changes] == [("speech", 3)]
        assert library.reindex().changes == []
    assert recipes.current(old.catalog)["speech_model"] == "another"


def test_videos_that_come_and_go_meanwhile_are_followed(old, new, videos):
    late, once = write(videos / "late.mp4", film((night, 3))), iter([True])

    def meanwhile(step, done, total):
        if not done and next(once, False):
            old.index(late)
            old.remove(videos / "v3.mp4")

    done = new.reindex(progress=meanwhile)
    assert (done.switched, done.failed) == (True, [])
    assert sorted(map(os.path.basename, seen(old))) == ["late.mp4", "v1.mp4", "v5.mp4"]


def test_a_video_that_is_being_indexed_during_the_switch_gets_the_new_encoder(old, new, videos):
    late = write(videos / "late.mp4", film((night, 3)))
    old.index(late, progress=lambda step, done, total: step == "visual" and not done and new.reindex())
    assert (encoder(old), str(late) in seen(old)) == (new.settings.visual_model, True)


def test_another_encoder_waits_for_a_video_that_it_cannot_read(old, new, videos):
    away = (videos / "v5.mp4").rename(videos / "unplugged")
    done = new.reindex()
    assert (done.switched, [failure.path for failure in done.failed]) == (False, [str(videos / "v5.mp4")])
    assert (encoder(old), len(seen(old))) == (DEFAULT_VISUAL_MODEL, 3)
    away.rename(videos / "v5.mp4")
    done = new.reindex()
    assert (done.switched, done.failed, done.changes[0].videos, len(seen(old))) == (True, [], 1, 3)


def test_other_sampling_carries_over_a_missing_video_until_it_is_back(old, videos):
    before, path = seen(old), videos / "v1.mp4"
    away = path.rename(videos / "unplugged")
    with Library(old.settings.library, engine=old.engine, frame_interval_s=10) as library:
        done = library.reindex()
    assert (done.switched, [failure.path for failure in done.failed]) == (True, [str(path)])
    assert (seen(old)[str(path)], old.video(path).channels["visual"]) == (before[str(path)], "pending")
    away.rename(path)
    assert [old.index(*videos.glob("*.mp4"), channels="visual").indexed for _ in range(2)] == [1, 0]


def test_the_sampling_outlasts_a_change_of_encoder_and_comes_back_with_a_rollback(old, new, videos):
    def interval_s():
        assert old.index(*videos.glob("*.mp4"), channels="visual").indexed == 0
        return recipes.current(old.catalog)["frame_interval_s"]

    with Library(old.settings.library, engine=old.engine, frame_interval_s=10) as library:
        library.reindex()
    assert (new.reindex().switched, interval_s()) == (True, 10)
    assert (old.roll_back().switched, interval_s()) == (True, 10)
    assert (old.roll_back().switched, interval_s()) == (True, 2.5)


def test_commands_follow_the_recipe_and_name_reindex_for_a_setting_that_disagrees(tmp_path, videos):
    def index(**settings):
        environment = os.environ | {f"REELSEEK_{name.upper()}": value for name, value in settings.items()}
        words = "index", videos / "v3.mp4", "--channels", "visual,speech", "--library", tmp_path / "new", "--json"
        done = run(*words, env=environment)
        return json.loads(done.stdout)["indexed"], [line for line in done.stderr.splitlines() if "reindex" in line]

    assert index(frame_interval_s="5", speech_model="openai/whisper-tiny") == (1, [])
    indexed, (line,) = index(speech_model="another")
    assert (indexed, "whisper-tiny" in line, "frame_interval_s" in line) == (0, True, False)


def test_a_model_that_fails_or_is_of_another_kind_switches_nothing(old, new, both, monkeypatch):
    monkeypatch.setattr(both, "embed_footage", lambda *_: unavailable())
    assert (new.reindex().switched, encoder(old)) == (False, DEFAULT_VISUAL_MODEL)
    with (
        Library(old.settings.library, engine=both, text_model=DEFAULT_VISUAL_MODEL) as library,
        pytest.raises(ModelError, match="cannot embed"),
    ):
        library.reindex()


@pytest.mark.parametrize("place", ["embedded", pytest.param("stack", marks=pytest.mark.stack)])
def test_searches_under_load_see_the_old_or_the_new_across_a_kill_and_a_switch(place, request, rival, both, tmp_path):
    settings = {"model_cache": rival["model_cache"]}
    if place == "stack":
        triton, milvus, postgres = map(request.getfixturevalue, ("triton", "milvus", "postgres"))
        settings |= {"triton_url": triton.url, "milvus_uri": milvus.url, "database_url": postgres.new_database()}
        added = repository.write(triton.repository, {both.describe(name := rival["visual_model"]): both.folder(name)})
        request.addfinalizer(lambda: [shutil.rmtree(triton.repository / one) for one in added if "varco" in one])
    for number in range(24):
        write(tmp_path / f"videos/{number}.mp4", film((ball, 3 + number / 2), fps=2), fps=2)
    environment = {f"REELSEEK_{key.upper()}": str(value) for key, value in (settings | {"result_cache_s": 0}).items()}
    environment["REELSEEK_DEADLINE_S"] = "60"  # the tests share two cores
    words = "reindex", "--visual-model", rival["visual_model"], "--library", tmp_path / "library", "--json"
    answers, stop = [], threading.Event()

    def search():
        reply = api.post("/v1/search", json={"query": "a red ball", "top_k": 50}).raise_for_status().json()
        assert reply["degraded"] == []
        return {hit["path"]: hit["score"] for hit in reply["results"]}

    def built():
        with library.catalog.read() as connection:
            return sum(
                len(progress.covered(connection, "visual", one.id)) for one in generations.being_built(connection)
            )

    def load():
        while not stop.wait(0.02):
            answers.append(search())

    with contextlib.ExitStack() as running:
        library = running.enter_context(Library(tmp_path / "library", **settings))
        library.index(tmp_path / "videos", channels="visual")
        api, pool = (
            running.enter_context(serving(tmp_path / "library", **environment)),
            running.enter_context(ThreadPoolExecutor()),
        )
        running.callback(stop.set)
        before, clients = search(), [pool.submit(load) for _ in range(2)]
        with subprocess.Popen([COMMAND, *words], env=os.environ | environment) as first:
            while not built() and first.poll() is None:
                stop.wait(0.01)
            first.kill()
        kept = built()
        done = json.loads(run(*words, env=os.environ | environment).stdout)
        assert (0 < kept < 24, done["switched"], done["changes"][0]["videos"]) == (True, True, 24 - kept)
        after = pytest.approx(search(), abs=0.002)
        soon(lambda: answers.index(after))
        assert library.drop_old() and search() == after != before
    assert [client.result() for client in clients] == [None, None]
    assert all(answer in (pytest.approx(before, abs=0.02), after) for answer in answers)
