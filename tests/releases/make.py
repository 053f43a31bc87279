"""Keeps a small library in the present format: python -m tests.releases.make FOLDER

Run it once for each new format, and never again for an old one. FOLDER must not exist; its name is stored, so let it be
a plain one, such as /srv/videos.
"""

import dataclasses
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from reelseek import Library
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings
from reelseek.store.catalog.schema import REVISION
from reelseek.store.jobs import queue

HERE = Path(__file__).parent
QUERIES = ("a red ball", "a new bakery", "the schools were closed", "annual review")


class Brief(LocalEngine):
    """With all its reference captions, a library is a megabyte."""

    def reference(self, model):
        whole = super().reference(model)
        return dataclasses.replace(whole, captions=whole.captions[:32])


def contents(library):
    videos = library.videos().videos
    found = {
        "videos": videos,
        "transcripts": [library.transcript(video.video_id) for video in videos],
        "best": [(hit.video_id, hit.start_s) for query in QUERIES for hit in library.search(query).results[:1]],
    }
    found["turns"] = [library.turns(thread.thread_id) for thread in library.threads().threads]
    found["jobs"] = queue.listed(library.catalog, library.scope, 100, None, ()).jobs
    found["keys"] = library.keys()
    return json.loads(json.dumps(found, default=vars))


def fill(library, videos):
    assert library.index(videos, channels="description,visual,screen,speech").failed == []
    library.ask("When will the bakery open?", thread_id="kept")
    library.edit(videos / "story.mp4", {"title": "Första snön", "tags": ["winter"], "year": 2026})
    job = queue.add(library.catalog, library.scope, videos, {"channels": ["sound"]}, queue.Repeat("k", "d"))
    queue.cancel(library.catalog, library.scope, job.job_id)
    assert library.index(videos / "reel.mp4", collection="north", channels="description").failed == []
    library.add_key("north", ["north"], write=True)


if __name__ == "__main__":
    others = shutil.ignore_patterns("*.py", "*.md", "__pycache__")
    videos = shutil.copytree(HERE.parents[1] / "examples", Path(sys.argv[1]), ignore=others)
    with tempfile.TemporaryDirectory() as work, tarfile.open(HERE / f"{REVISION}.tar.xz", "x:xz") as archive:
        with Library(work, engine=Brief(load_settings().model_cache), speech_model="openai/whisper-tiny") as library:
            fill(library, videos)
            Path(work, "expected.json").write_text(json.dumps(contents(library), indent=1))
        for path in Path(work).iterdir():
            archive.add(path, path.name)
    shutil.rmtree(videos)
