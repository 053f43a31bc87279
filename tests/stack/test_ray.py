"""Indexing on a real Ray cluster."""

import json
import os
import subprocess
import time

import pytest

from examples.studio import ball, boat, film, night, snowman, titled, write
from reelseek import Library
from stack.cluster import TOKEN, Node
from tests.conftest import COMMAND, run

pytestmark = pytest.mark.stack

CHANNELS = "description,visual,screen,speech"


def test_two_nodes_give_the_library_that_one_process_gives_though_one_is_killed(
    videos, library, tmp_path, engine, monkeypatch
):
    for name, value in TOKEN.items():
        monkeypatch.setenv(name, value)
    for number in range(20):
        scene = titled((ball, boat, night, snowman)[number % 4], f"Take {100 + number}")
        write(videos / f"more/{number}.mp4", film((scene, 8), fps=2), fps=2)
    (videos / "more/3.srt").write_bytes(b"1\nno times here\n")
    alone = library.index(videos, channels=CHANNELS)
    with Node.temporary() as head, Node.temporary() as worker, Library(tmp_path / "ray", engine=engine) as spread:
        worker.head = head
        head.start()
        worker.start()
        words = "--ray", head.url, "--library", spread.settings.library, "--json"
        with subprocess.Popen(
            [COMMAND, "index", videos, "--channels", CHANNELS, *words], stdout=subprocess.PIPE
        ) as driver:
            while not (done := sum(v.channels.get("visual") == "done" for v in spread.videos().videos if v.width)):
                assert driver.poll() is None
                time.sleep(0.05)
            worker.kill()
            report = json.loads(driver.communicate(timeout=400)[0])
        assert done < 20
        assert (report["indexed"], report["failed"]) == (alone.indexed, [vars(failure) for failure in alone.failed])
        assert len(alone.failed) == 1
        for video in library.videos().videos:
            assert (spread.video(video.path), spread.transcript(video.path)) == (video, library.transcript(video.path))
        for query in ("take 107", "a snowman", "a new bakery"):
            ours, theirs = ({h.path: h.score for h in one.search(query, top_k=30).results} for one in (spread, library))
            assert ours == pytest.approx(theirs, abs=0.02)

        again = run("reindex", *words, env=os.environ | {"REELSEEK_FRAME_INTERVAL_S": "10"})
        assert (json.loads(again.stdout)["switched"], again.returncode) == (True, 0)
