"""Ctrl-C, kill -9, a full disk, and a second process."""

import resource
import signal
import subprocess
import time

import pytest

from examples.studio import ball, boat, film, night, snowman, write
from reelseek import Library
from tests.conftest import COMMAND, run

CLIPS = 24


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for number in range(CLIPS):
        write(folder / f"{number}.mp4", film(((ball, boat, night, snowman)[number % 4], 10 + number), fps=2), fps=2)
    return folder


def done(library):
    return {video.path for video in library.videos().videos if video.channels.get("visual") == "done"}


def finish(library, clips, kept):
    report = library.index(clips, channels="visual")
    assert (report.indexed, report.unchanged, report.failed) == (CLIPS - len(kept), len(kept), [])
    assert len(library.search("a picture", top_k=100).results) == CLIPS


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_keeps_finished_work_and_can_be_searched_meanwhile(library, clips, stop):
    library.index(clips / "0.mp4", channels="visual")
    assert len(library.search("a picture").results) == 1
    command = [COMMAND, "index", clips, "--channels", "visual", "--library", library.settings.library]
    # A test run started in the background inherits an ignored SIGINT.
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen(command, **options) as process:
        while len(seen := {hit.path for hit in library.search("a picture").results}) < 3 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        said = process.communicate()[1]
    assert seen <= done(library)
    assert 3 <= len(done(library)) < CLIPS
    if stop == signal.SIGINT:
        assert (process.returncode, "Finished work is kept" in said, "Traceback" in said) == (130, True, False)
    finish(library, clips, done(library))


def test_a_full_disk_is_named_and_loses_nothing(library, clips):
    library.index(clips / "0.mp4", clips / "1.mp4", channels="visual")
    library.close()

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    full = run("index", clips, "--channels", "visual", "--library", library.settings.library, preexec_fn=little_room)
    assert (full.returncode, "free space" in full.stderr, "Traceback" in full.stderr) == (1, True, False)
    assert library.catalog.damage() is None
    assert len(done(library)) >= 2
    finish(library, clips, done(library))


def test_two_runs_at_once_on_a_new_library_double_nothing(tmp_path, clips, engine):
    command = [COMMAND, "index", *sorted(clips.iterdir())[:6], "--channels", "visual", "--library", tmp_path]
    assert [process.wait() for process in [subprocess.Popen(command), subprocess.Popen(command)]] == [0, 0]
    with Library(tmp_path, engine=engine) as library, library.catalog.read() as connection:
        assert len(done(library)) == 6
        assert connection.exec_driver_sql("SELECT count(*) FROM vectors").scalar() == 6
