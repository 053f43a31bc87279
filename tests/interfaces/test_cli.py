import json
import os
import pty
import re
import subprocess
import sys

import pytest

from reelseek import UsageError
from reelseek.cli.options import stretch
from reelseek.cli.output import span
from reelseek.media.probe import probe
from tests.conftest import COMMAND, run
from tests.interfaces.test_jobs import clip, faults


@pytest.fixture
def at(indexed):
    return "--library", indexed.settings.library


def test_a_hit_prints_file_time_and_reason(at, footage):
    first, why = run("search", "a", "red", "ball", *at, cwd=footage).stdout.splitlines()[:2]
    assert re.fullmatch(r" 1\. v1\.mp4  00:0[67]-00:12  [01]\.\d\d", first)
    assert why.strip().startswith("visual: the picture at")


def test_nonsense_is_reported_and_its_hits_are_marked_as_weak(at):
    heading, *lines = run("search", "xqzvk jjhgf", *at).stdout.splitlines()
    hits = [line for line in lines if re.match(r" \d\. ", line)]
    assert heading.startswith("No good match")
    assert hits and all(hit.endswith("(weak)") for hit in hits)


def test_weak_hits_are_left_out_beside_a_good_one_but_not_from_json(at):
    scores = [hit["score"] for hit in json.loads(run("search", "a red ball", "--json", *at).stdout)["results"]]
    printed = re.findall(r"^ \d\. .* (\S+)$", run("search", "a red ball", *at).stdout, re.MULTILINE)
    assert min(scores) < 0.5 < max(scores)
    assert printed == [f"{score:.2f}" for score in scores if score > 0.5]


def test_filters_are_flags(at):
    done = run("search", "x", "--where", "tags=travel", "--language", "zh", "--max-duration", 11, "--json", *at)
    assert [hit["title"] for hit in json.loads(done.stdout)["results"]] == ["Oslo diary"]


def test_list_show_transcript_and_doctor(at, footage):
    listed = run("list", *at).stdout.splitlines()
    short_id = next(line.split()[0] for line in listed if "v3.mp4" in line)
    assert len(listed) == 4
    assert re.search(r"tags: +Travel, Norway", run("show", short_id, *at).stdout)
    assert run("transcript", footage / "v3.mp4", *at).stdout == "00:02-00:05  因为下大雪，学校停课三天。\n"
    doctor = run("doctor", "--json", *at)
    assert (doctor.returncode, {check["status"] for check in json.loads(doctor.stdout)["checks"]}) == (0, {"ok"})


def test_index_search_in_and_remove(videos, tmp_path):
    at = "--library", tmp_path / "new"
    (videos / "empty.mp4").touch()
    done = run("index", videos / "v3.mp4", videos / "empty.mp4", "--channels", "visual", "--json", *at)
    failure = {"path": str(videos / "empty.mp4"), "reason": "the file is empty."}
    assert (done.returncode, json.loads(done.stdout)) == (1, {"indexed": 1, "unchanged": 0, "failed": [failure]})
    assert done.stderr == f"{videos / 'empty.mp4'}: the file is empty.\n"
    inside = run("search", "a snowman", "--in", videos / "v1.mp4", "--channels", "visual", "--json", *at)
    assert [hit["path"] for hit in json.loads(inside.stdout)["results"]] == [str(videos / "v1.mp4")]
    assert json.loads(run("remove", videos / "v3.mp4", "--json", *at).stdout) == {"removed": [str(videos / "v3.mp4")]}


def test_a_terminal_shows_a_bar_for_each_step(footage, tmp_path):
    screen, terminal = pty.openpty()
    command = [COMMAND, "index", footage / "v1.mp4", "--channels", "visual", "--library", tmp_path]
    shown = b""
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        while not re.search(rb"visual.*100%.*\d\d:\d\d", shown):
            shown += os.read(screen, 4096)
    assert b"reading" in shown


def test_text_cannot_control_the_terminal(videos, tmp_path):
    path = (videos / "v1.mp4").rename(videos / "a\x1b[2J\n[bold].mp4")
    run("index", path, "--channels", "description", "--library", tmp_path / "new")
    assert "a\\x1b[2J\\n[bold].mp4" in run("list", "--library", tmp_path / "new").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", " "], "the query is empty"),
        (["search", "a boat"], "is empty. Add videos with"),
        (["search", "a boat", "--where", "tags"], "FIELD=VALUE"),
        (["index", ".", "--channels", "smell"], "no channel called 'smell'"),
        (["serve", "--host", "0.0.0.0"], "REELSEEK_API_KEY"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(tmp_path, words, message):
    done = run(*words, "--library", tmp_path / "new", cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_help_imports_nothing_heavy():
    code = "import sys, reelseek.cli; print({'numpy', 'sqlalchemy', 'pydantic', 'av'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_spans_read_as_a_player_shows_them():
    assert [span(0.1, 0.3), span(59.9, 75.6), span(3599, 3725)] == ["00:00-00:01", "00:59-01:16", "59:59-1:02:05"]


def test_a_clip_never_replaces_a_file(at, footage, tmp_path):
    words = "clip", footage / "v1.mp4", "00:07-00:12", *at
    assert run(*words, cwd=tmp_path).stdout == "v1 00.07-00.12.mp4\n"
    assert probe(tmp_path / "v1 00.07-00.12.mp4").duration_s == 5
    again = run(*words, "-o", footage / "v1.mp4")
    assert (again.returncode, "exists" in again.stderr, len(list(tmp_path.iterdir()))) == (2, True, 1)


@pytest.mark.parametrize(
    "typed", ["1:05-1:20.5", "65 80.5", "01:05 – 01:20,5", "00:01:05,000 00:01:20,500", "65s 80.5s"]
)
def test_times_are_read_as_people_type_them(typed):
    assert stretch(typed.split()) == stretch([typed]) == (65, 80.5)


@pytest.mark.parametrize("typed", ["5", "1 2 3", "1:75 2:00", "1,000 2,000", "a b", "nan inf"])
def test_unclear_times_are_refused(typed):
    with pytest.raises(UsageError):
        stretch(typed.split())


def test_edit_and_subtitles(library, footage):
    library.index(video := footage / "v3.mp4", channels="description,speech")
    at = "--library", library.settings.library
    done = run("edit", video, "title=a=b", "tags=x", "tags=y", "uploader=", "--json", *at)
    assert json.loads(done.stdout)["metadata"] == {"title": "a=b", "tags": ["x", "y"]}
    assert run("transcript", video, "--format", "srt", *at).stdout == (footage / "v3.zh.srt").read_text() + "\n"


def test_a_file_that_crashes_the_decoder_fails_alone(tmp_path):
    paths = [clip(tmp_path / "videos" / name) for name in ("a.mp4", "crash.mp4")]
    words = "index", tmp_path / "videos", "--channels", "description", "--library", tmp_path / "library", "--json"
    done = run(*words, env=os.environ | faults(tmp_path / "switch"))
    report = json.loads(done.stdout)
    assert (done.returncode, report["indexed"], [one["path"] for one in report["failed"]]) == (1, 1, [str(paths[1])])
