import itertools
import json
import signal
import subprocess
from types import SimpleNamespace

from reelseek.jobs import watch
from reelseek.types import Failure, Report
from tests.conftest import COMMAND


def test_a_file_is_given_once_it_stops_growing_and_again_when_its_subtitles_change(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    film, whole, subtitles = tmp_path / "a.ts", tmp_path / "other/b.mp4", tmp_path / "a.srt"
    film.write_bytes(b"1")
    whole.write_bytes(b"1")
    steps = [lambda: film.write_bytes(b"12"), lambda: film.write_bytes(b"123"), None, None]
    steps += [subtitles.touch, None, None, subtitles.unlink]
    monkeypatch.setattr(watch.time, "sleep", lambda _: (steps.pop(0) or list)())
    arrivals = watch.arrivals([tmp_path], [], watch.Retries())
    assert [(next(arrivals), len(steps)) for _ in range(4)] == [([whole], 7), ([film], 5), ([film], 2), ([film], 0)]


def test_a_file_that_fails_is_tried_again_less_and_less_often(tmp_path, monkeypatch):
    (path := tmp_path / "a.mp4").touch()
    slept, retries, times_s = [], watch.Retries(), []
    monkeypatch.setattr(
        watch, "time", SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept), process_time=int)
    )
    for due in itertools.islice(watch.arrivals([tmp_path], [], retries), 4):
        retries.note(due, Report(0, 0, [Failure(str(path), "no")]))
        times_s.append(sum(slept))
    assert times_s == [3, 63, 303, 1263]


def test_the_command_indexes_what_comes(footage, tmp_path):
    (folder := tmp_path / "inbox").mkdir()
    command = [COMMAND, "index", folder, "--watch", "--json", "--channels", "description", "--library", tmp_path / "l"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stderr.readline().startswith("Watching")
            (folder / "v1.mp4").write_bytes((footage / "v1.mp4").read_bytes())
            assert json.loads(watcher.stdout.readline()) == {"indexed": 1, "unchanged": 0, "failed": []}
            watcher.send_signal(signal.SIGINT)
            assert (watcher.wait(60), watcher.stderr.read()) == (130, "")
        finally:
            watcher.kill()
