"""Only what changed is done again, and nothing is lost."""

import os
import shutil
from pathlib import Path

import pytest

from examples.studio import ball, film, night, write
from reelseek import Filter, Library, NotFoundError, Report
from reelseek.settings import DEFAULT_VISUAL_MODEL
from tests.conftest import names, unavailable

CUE = "1\n00:00:01,000 --> 00:00:03,000\n{}\n"


def again(library, *paths, **options):
    """The report of a run, and what it asked of the models."""
    library.engine.calls.clear()
    return library.index(*paths, **options), set(library.engine.calls) - {"describe"}


def test_an_unchanged_folder_runs_no_model(library, videos):
    assert library.index(videos) == Report(4, 0, [])
    (videos / "v1.mp4").touch()
    assert again(library, videos) == (Report(0, 4, []), set())


def test_sidecars_added_later_embed_no_frame_again(library, videos):
    library.index(videos / "v1.mp4")
    (videos / "v1.srt").write_text(CUE.format("The walrus has returned."))
    (videos / "v1.info.json").write_text('{"title": "Zeppelin history"}')
    assert again(library, videos / "v1.mp4") == (Report(1, 0, []), {"embed_passages"})
    assert [library.search(word).results[0].evidence[0].channel for word in ("walrus", "zeppelin")] == [
        "speech",
        "description",
    ]

    (videos / "v1.srt").write_text(CUE.format("Taxes are due."))
    library.index(videos / "v1.mp4")
    assert not library.search("walrus").confident


def test_a_moved_file_keeps_its_id_and_counts_as_unchanged(library, videos):
    library.index(videos / "v1.mp4")
    before = library.video(videos / "v1.mp4").video_id
    moved = (videos / "v1.mp4").rename(videos / "talks/grandmas_birthday.mp4")
    assert again(library, moved) == (Report(0, 1, []), {"embed_passages"})
    assert [(v.video_id, v.paths, v.title) for v in library.videos().videos] == [(before, [str(moved)], moved.stem)]
    assert library.search("birthday").confident


def test_swapped_names_lose_nothing(library, videos):
    one, three = videos / "v1.mp4", videos / "v3.mp4"
    library.index(one, three, channels="visual")
    one.rename(videos / "held")
    three.rename(one)
    (videos / "held").rename(three)
    assert again(library, one, three, channels="visual") == (Report(0, 2, []), set())
    assert names(library.search("a snowman"))[0] == "v1.mp4"


def test_copies_are_one_video_and_a_path_that_exists_is_shown(library, videos):
    copy = Path(shutil.copy(videos / "v1.mp4", videos / "z.mp4"))
    assert library.index(videos / "v1.mp4", copy, channels="visual") == Report(2, 0, [])
    (videos / "v1.mp4").unlink()
    assert [video.path for video in library.videos().videos] == [str(copy)]


def test_a_missing_file_keeps_its_index(library, videos):
    library.index(videos, channels="visual")
    (videos / "v3.mp4").unlink()
    library.index(videos, channels="visual")
    assert names(library.search("a snowman"))[0] == "v3.mp4"


def test_new_content_at_a_path_replaces_the_old(library, tmp_path):
    for scene in (ball, night):
        library.index(write(tmp_path / "a.mp4", film((scene, 2))), channels="visual")
    assert len(library.videos().videos) == 1
    assert library.search("the moon and stars").results[0].score > library.search("a red ball").results[0].score


def test_a_manifest_is_remembered(library, videos, tmp_path):
    (tmp_path / "notes.csv").write_text("path,title,year\nvideos/v1.mp4,Regatta,2019.0\n")
    library.index(videos, channels="description", manifest=tmp_path / "notes.csv")
    assert again(library, videos, channels="description") == (Report(0, 4, []), set())
    assert names(library.search("regatta", filter=Filter(metadata={"Year": 2019}))) == ["v1.mp4"]


def test_a_name_that_is_not_utf8_works(library, videos):
    path = (videos / "v3.mp4").rename(videos / os.fsdecode(b"caf\xe9 100%d: 'x'.mp4"))
    assert library.index(path).failed == []
    assert library.search("a snowman").results[0].path == str(path)


def test_bad_files_are_listed_and_the_rest_go_on(library, videos):
    (videos / "empty.mp4").touch()
    (videos / "v1.info.json").write_text("{")
    report = library.index(videos, channels="description,visual")
    assert [(Path(f.path).name, f.reason[:26]) for f in report.failed] == [
        ("empty.mp4", "the file is empty."),
        ("v1.mp4", "v1.info.json is not valid "),
    ]
    assert library.video(videos / "v1.mp4").channels == {"description": "failed", "visual": "done"}
    (videos / "v1.info.json").write_text("{}")
    assert again(library, videos, channels="description,visual")[0].indexed == 1
    assert library.video(videos / "v1.mp4").errors == {}


def test_a_transcript_outlives_a_failure_to_embed_it(library, videos):
    library.engine.faults["embed_passages"] = unavailable
    assert library.index(videos / "talks/v4.flac", channels="speech").failed[0].reason == "no network"
    assert library.search("doctor").confident
    library.engine.faults.clear()
    assert again(library, videos / "talks/v4.flac", channels="speech") == (Report(1, 0, []), {"embed_passages"})


def test_a_file_that_changes_midway_is_not_stored_under_its_old_id(library, videos):
    library.engine.faults["embed_images"] = lambda: os.utime(videos / "v3.mp4", (1, 1))
    assert "changed while" in library.index(videos / "v3.mp4", channels="visual").failed[0].reason
    assert library.search("a snowman").results == []


def test_another_model_in_the_settings_is_not_used(library, videos, caplog):
    library.index(videos / "v3.mp4", channels="visual")
    other = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    with Library(library.settings.library, engine=library.engine, visual_model=other) as changed:
        assert changed.index(videos / "v1.mp4", videos / "v3.mp4", channels="visual") == Report(1, 1, [])
        assert names(changed.search("a snowman")) == ["v3.mp4", "v1.mp4"]
    (warning,) = caplog.messages
    assert DEFAULT_VISUAL_MODEL in warning and "`reelseek reindex`" in warning


def test_removing_forgets_everything_and_touches_no_file(library, videos):
    library.index(videos)
    with pytest.raises(NotFoundError):
        library.remove(videos / "v1.mp4", videos / "talk")
    assert len(library.videos().videos) == 4
    assert len(library.remove(videos / "talks", library.video(videos / "v3.mp4").video_id[:8])) == 3
    assert names(library.search("bakery snowman doctor 学校")) == ["v1.mp4"]
    assert (videos / "v3.mp4").exists()
    library.remove(videos)
    with library.catalog.read() as connection:
        tables = ("videos", "lines", "passages", "keywords", "terms", "segments", "vectors", "work", "attributes")
        tables += ("collection_terms", "signatures")
        assert not any(connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() for table in tables)


def test_progress_runs_from_nothing_to_the_total(library, videos):
    seen = []
    library.index(videos / "v1.mp4", channels="visual", progress=lambda *state: seen.append(state))
    assert list(dict.fromkeys(step for step, _, _ in seen)) == ["reading", "visual"]
    assert ("visual", 0, 20) in seen
    assert seen[-1] == ("visual", 20, 20)


def test_a_picture_encoder_is_refused_for_text(tmp_path, engine, footage):
    with Library(tmp_path, engine=engine, text_model=DEFAULT_VISUAL_MODEL) as library:
        (failure,) = library.index(footage / "v1.mp4", channels="description").failed
    assert "cannot embed what the description channel finds" in failure.reason


def test_forgetting_a_folder_that_holds_the_library_deletes_no_upload(library, videos, tmp_path):
    (folder := library.settings.upload_folder / ("0" * 32)).mkdir(parents=True)
    upload = (videos / "v1.mp4").rename(folder / "v1.mp4")
    library.index(videos, upload, channels="description")
    assert (len(library.remove(tmp_path)), library.video(upload).title) == (3, "v1")
    assert (library.remove(upload), folder.exists(), (videos / "v3.mp4").exists()) == ([str(upload)], False, True)
