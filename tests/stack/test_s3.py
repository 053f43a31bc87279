"""Sources in a real S3-compatible store."""

import json
import os

import pytest
import s3fs

from examples.studio import film, night, write
from reelseek import Filter, Library
from tests.conftest import names, run, soon
from tests.interfaces.test_api import serving

pytestmark = pytest.mark.stack


@pytest.fixture
def store(seaweed, footage, monkeypatch, request):
    for name, value in seaweed.environment.items():
        monkeypatch.setenv(name, value)
    client, bucket = seaweed.client(), f"b{abs(hash(request.node.name))}"
    soon(client.mkdir, bucket)
    soon(client.put, f"{footage}/", f"{bucket}/films #1/", True)
    return client, f"s3://{bucket}/films #1"


def test_a_bucket_is_indexed_like_a_folder_and_only_what_changes_is_done_again(store, library, indexed, tmp_path):
    client, root = store
    client.pipe(
        {
            f"{root}/bad.mp4": b"nothing",
            f"{root}/.trash/x.mp4": b"nothing",
            f"{root}/manifest.csv": b"path,year\nv1.mp4,1999",
        }
    )
    report = library.index(f"{root}/")
    assert (report.indexed, [failure.path for failure in report.failed]) == (4, [f"{root}/bad.mp4"])
    for query in ("a red ball", "a new bakery", "停课", "Oslo"):
        ours, theirs = (one.search(query).results[0] for one in (library, indexed))
        assert (ours.video_id, ours.start_s, ours.end_s) == (theirs.video_id, theirs.start_s, theirs.end_s)
    assert names(library.search("anything", filter=Filter(metadata={"year": 1999}))) == ["v1.mp4"]
    assert sorted(names(library.search("anything", filter=Filter([f"{root}/talks"])))) == ["v2.mp4", "v4.flac"]

    client.put(str(write(tmp_path / "new.mp4", film((night, 2)))), f"{root}/v3.mp4")
    assert (library.index(root).indexed, library.video(f"{root}/v3.mp4").duration_s) == (1, 2)
    with Library(library.settings.library, engine=library.engine, frame_interval_s=2) as changed:
        assert (changed.reindex().switched, names(library.search("a red ball"))[0]) == (True, "v1.mp4")
    assert library.remove(f"{root}/v1.mp4") == [f"{root}/v1.mp4"]


def test_a_file_is_read_in_ranges(store, library, footage, monkeypatch):
    client, root = store
    client.pipe(
        f"{root}/long.mp4", (footage / "v1.mp4").read_bytes() + (20 << 20).to_bytes(4) + b"free" + bytes((20 << 20) - 8)
    )
    lengths, fetch = [], s3fs.S3File._fetch_range
    monkeypatch.setattr(s3fs.S3File, "_fetch_range", lambda file, a, b: lengths.append(b - a) or fetch(file, a, b))
    assert library.index(f"{root}/long.mp4", channels="visual").indexed == 1
    assert 0 < max(lengths) < 9 << 20


@pytest.mark.parametrize(("name", "secret", "cause"), [("/none", "", "no such file"), ("", "wrong", "cannot be read")])
def test_what_cannot_be_reached_is_named(store, tmp_path, name, secret, cause):
    environment = os.environ | ({"AWS_SECRET_ACCESS_KEY": secret} if secret else {})
    done = run("index", store[1] + name, "--library", tmp_path, "--json", env=environment)
    (failure,) = json.loads(done.stdout)["failed"]
    assert (done.returncode, failure["path"], cause in failure["reason"]) == (1, store[1] + name, True)


def test_an_object_is_served_by_range_and_gives_thumbnails(store, library, footage):
    library.index(path := f"{store[1]}/v1.mp4", channels="description")
    video = f"/v1/videos/{library.video(path).video_id}"
    with serving(library.settings.library) as client:
        part = client.get(f"{video}/media", headers={"Range": "bytes=10-99"})
        assert (part.status_code, part.content) == (206, (footage / "v1.mp4").read_bytes()[10:100])
        assert client.get(f"{video}/thumbnail").headers["content-type"] == "image/jpeg"
