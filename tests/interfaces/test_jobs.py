"""Uploads and jobs, through a real server."""

import itertools
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from examples.studio import boat, film, write
from tests.conftest import soon
from tests.interfaces.test_api import serving

_numbers = itertools.count()


def clip(path):
    """Its content is its own."""
    return write(path, film((boat, 1)), tags={"encoder": "x", "copyright": str(next(_numbers))})


def send(client, path, name=None, headers=None, subtitles=(), **fields):
    files = [("file", (name or path.name, path.read_bytes())), *(("subtitles", one) for one in subtitles)]
    return client.post("/v1/videos", files=files, data={"channels": "description"} | fields, headers=headers)


def reaches(client, reply, *states):
    assert reply.status_code == 202, reply.text

    def look():
        job = client.get(reply.headers["location"]).json()
        assert job["state"] in states
        return job

    return soon(look)


def ended(client, reply):
    return reaches(client, reply, "done", "failed", "cancelled")


def titles(client, query, **options):
    return [hit["title"] for hit in client.post("/v1/search", json={"query": query, **options}).json()["results"]]


def faults(switch):
    switch.touch()
    return {"PYTHONPATH": str(Path(__file__).with_name("faults")), "FAULTS_WHILE": str(switch)}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("jobs")).joinpath("root").mkdir()
    return folder


@pytest.fixture(scope="module")
def client(home):
    with serving(home / "library", words=["--root", home / "root"], **faults(home / "faults")) as client:
        yield client


def stored(home):
    return sorted((home / "library/uploads").rglob("*"))


def test_an_upload_is_indexed_edited_and_deleted_without_trace(client, home, tmp_path):
    before = stored(home)
    subtitles = [
        ("other.de.srt", "1\n00:00:00,000 --> 00:00:01,000\nDer Zwetschgenkuchen ist fertig.".encode("utf-16"))
    ]
    fields = {"title": "Plums", "tags": "cake, autumn", "metadata": '{"Shot In": 2019}', "channels": "visual,speech"}
    job = ended(client, send(client, clip(tmp_path / "Küche 1.mp4"), subtitles=subtitles, **fields))
    assert (job["state"], job["report"]) == ("done", {"indexed": 1, "unchanged": 0, "failed": []})
    video = client.get(url := f"/v1/videos/{job['video_id']}").json()
    assert video["metadata"] == {"title": "Plums", "tags": ["cake", "autumn"], "shot_in": 2019}
    assert (Path(video["path"]).name, video["language"]) == ("Küche 1.mp4", "de")
    assert titles(client, "Zwetschgenkuchen")[0] == "Plums"

    edited = client.patch(url, json={"metadata": {"title": "Damsons", "shot_in": None}}).json()
    assert edited["metadata"] == {"title": "Damsons", "tags": ["cake", "autumn"]}
    assert titles(client, "damsons")[0] == "Damsons"

    assert client.get(f"{url}/thumbnail").status_code == 200
    assert client.delete(url).status_code == 204
    gone = [url, f"{url}/thumbnail", f"{url}/media", f"{url}/transcript", f"/v1/jobs/{job['job_id']}"]
    assert {client.get(path).status_code for path in gone} == {404}
    assert "Damsons" not in titles(client, "Zwetschgenkuchen")
    assert stored(home) == before


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("../../up.mp4", "up.mp4"),
        ("C:\\films\\a.mp4", "a.mp4"),
        ("..", "upload"),
        ("é" * 200 + ".mp4", "é" * 90 + ".mp4"),
    ],
)
def test_a_name_stays_in_its_folder(client, home, tmp_path, sent, kept):
    job = ended(client, send(client, clip(tmp_path / "a.mp4"), sent))
    assert (job["state"], Path(job["path"]).name) == ("done", kept)
    assert Path(job["path"]).parents[1] == home / "library/uploads"


def test_metadata_may_come_as_a_file(client, tmp_path):
    files = {"file": clip(tmp_path / "a.mp4").open("rb"), "metadata": ("blob", '\ufeff{"year": 2019}'.encode())}
    job = ended(client, client.post("/v1/videos", files=files, data={"channels": "description"}))
    assert client.get(f"/v1/videos/{job['video_id']}").json()["metadata"] == {"year": 2019}
    assert [path.name for path in Path(job["path"]).parent.iterdir()] == ["a.mp4"]


def test_an_upload_is_never_sent_as_a_page(client, tmp_path):
    job = ended(client, send(client, clip(tmp_path / "a.mp4"), "a.html"))
    assert client.get(f"/v1/videos/{job['video_id']}/media").headers["content-type"] == "application/octet-stream"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metadata": "{year: 2019}"}, "not JSON"),
        ({"metadata": '{"place": {"city": "Oslo"}}'}, "place must be"),
        ({"year": "2019"}, "no field 'year'"),
        ({"channels": "smell"}, "no channel called"),
        ({"name": "manifest.csv"}, "no video or sound"),
        ({"subtitles": [("a.exe", b"x")]}, "not subtitles"),
    ],
)
def test_a_wrong_upload_is_refused_and_leaves_nothing(client, home, tmp_path, options, cause):
    before, reply = stored(home), send(client, clip(tmp_path / "a.mp4"), **options)
    assert (reply.status_code, cause in reply.json()["detail"], stored(home)) == (400, True, before)


def test_an_upload_that_breaks_off_leaves_nothing(client, home):
    before, kind = stored(home), "multipart/form-data; boundary=b"
    half = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.mp4"\r\n\r\n' + bytes(100_000)
    assert "ends early" in client.post("/v1/videos", content=half, headers={"Content-Type": kind}).json()["detail"]

    def holds_more(expected):
        assert (stored(home) != before) == expected

    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        head = f"POST /v1/videos HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\nContent-Length: 999999\r\n\r\n"
        connection.sendall(head.encode() + half)
        soon(holds_more, True)
    soon(holds_more, False)


def test_an_upload_is_not_held_in_memory(client, tmp_path):
    server, head = (
        psutil.Process(client.server.pid),
        b'--b\r\nContent-Disposition: form-data; name="file"; filename="z.mp4"',
    )
    sizes = []

    def body():
        yield head + b"\r\n\r\n"
        for _ in range(300):
            sizes.append(server.memory_info().rss)
            yield bytes(1 << 20)
        yield b"\r\n--b--\r\n"

    job = client.post("/v1/videos", content=body(), headers={"Content-Type": "multipart/form-data; boundary=b"}).json()
    assert (Path(job["path"]).stat().st_size, max(sizes) - sizes[0] < 30 << 20) == (300 << 20, True)
    client.delete(f"/v1/jobs/{job['job_id']}")
    assert not Path(job["path"]).parent.exists()


def test_a_request_that_is_sent_again_makes_one_job(client, home, tmp_path):
    path, key, before = clip(tmp_path / "a.mp4"), {"Idempotency-Key": "k 1"}, stored(home)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: send(client, path, headers=key), range(4)))
    assert len({reply.json()["job_id"] for reply in replies}) == 1
    other = send(client, clip(tmp_path / "b/a.mp4"), headers=key)
    assert (other.status_code, "another request" in other.json()["detail"]) == (400, True)
    assert len(stored(home)) == len(before) + 2


def test_only_what_lies_under_a_root_is_indexed(client, home):
    inside, outside = clip(home / "root/some/in.mp4"), clip(home / "root-not/out.mp4")
    (link := inside.with_name("link.mp4")).symlink_to(outside)
    for path in (outside, link, f"{home}/root/../root-not", "/", home / "nothing"):
        assert client.post("/v1/jobs", json={"path": str(path)}).status_code == 403
    job = ended(client, client.post("/v1/jobs", json={"path": str(inside.parent), "channels": ["description"]}))
    assert (job["report"]["indexed"], [failure["path"] for failure in job["report"]["failed"]]) == (1, [str(link)])

    url = f"/v1/videos/{client.get('/v1/videos?newest=true&limit=1').json()['videos'][0]['video_id']}"
    inside.rename(kept := inside.with_suffix(".kept"))
    inside.symlink_to(outside)
    assert client.get(f"{url}/media").status_code == 404
    kept.replace(inside)
    assert (client.delete(url).status_code, inside.exists()) == (204, True)


def test_a_decoy_with_the_size_and_time_of_a_private_file_does_not_open_it(client, home):
    decoy, private = clip(home / "root/decoy.mp4"), home / "private.bin"
    private.write_bytes(b"s" * decoy.stat().st_size)
    shutil.copystat(private, decoy)
    ended(client, client.post("/v1/jobs", json={"path": str(decoy), "channels": ["description"]}))
    url = f"/v1/videos/{client.get('/v1/videos?newest=true&limit=1').json()['videos'][0]['video_id']}"
    moved = decoy.rename(home / "moved.mp4")
    decoy.symlink_to(private)
    assert client.get(f"{url}/media").status_code == 404
    decoy.unlink()
    decoy.symlink_to(moved)
    assert client.get(f"{url}/media").content == moved.read_bytes()
    assert client.delete(url).status_code == 204
    decoy.unlink()


def test_a_file_that_crashes_the_decoder_fails_alone(client, home):
    paths = [clip(home / f"root/mixed/{name}.mp4") for name in ("a", "crash", "z")]
    job = ended(client, client.post("/v1/jobs", json={"path": str(paths[0].parent), "channels": ["description"]}))
    ((path, reason),) = (failure.values() for failure in job["report"]["failed"])
    assert (job["state"], job["report"]["indexed"], path, "crashed" in reason) == ("failed", 2, str(paths[1]), True)

    (home / "faults").unlink()
    job = ended(client, client.post(f"/v1/jobs/{job['job_id']}/retry"))
    (home / "faults").touch()
    assert (job["state"], job["report"]["indexed"], job["report"]["unchanged"]) == ("done", 1, 2)
    assert client.post(f"/v1/jobs/{job['job_id']}/retry").status_code == 409

    video_id = client.get("/v1/videos?newest=true&limit=1").json()["videos"][0]["video_id"]
    for part in ("thumbnail", "stream", "playback", "clip?start_s=0&end_s=1"):
        reply = client.get(f"/v1/videos/{video_id}/{part}")
        assert (reply.status_code, "crashed" in reply.json()["detail"]) == (422, True)


def test_a_running_job_is_cancelled_and_the_next_one_runs(client, tmp_path):
    stuck, waiting = (send(client, clip(tmp_path / name)) for name in ("hang.mp4", "next.mp4"))
    reaches(client, stuck, "running")
    assert [job["job_id"] for job in client.get("/v1/jobs?state=queued").json()["jobs"]] == [waiting.json()["job_id"]]
    assert client.post(f"{stuck.headers['location']}/cancel").json()["state"] == "cancelled"
    assert [ended(client, reply)["state"] for reply in (waiting, stuck)] == ["done", "cancelled"]


def test_a_file_that_hangs_the_decoder_fails_its_job(tmp_path):
    with serving(tmp_path / "library", REELSEEK_STALL_S="4", **faults(tmp_path / "faults")) as client:
        job = ended(client, send(client, clip(tmp_path / "hang.mp4")))
        assert (job["state"], "no progress for 4 s" in job["reason"]) == ("failed", True)


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_no_accepted_upload_is_lost_when_the_server_ends(tmp_path, stop):
    with serving(tmp_path / "library", **faults(tmp_path / "faults")) as client:
        replies = [send(client, clip(tmp_path / "hang.mp4"), title="0")]
        reaches(client, replies[0], "running")
        replies += [send(client, clip(tmp_path / f"{number}.mp4"), title=str(number)) for number in (1, 2)]
        children = psutil.Process(client.server.pid).children()
        getattr(client.server, stop)()
        client.server.wait()

    def have_ended():
        assert children and all(not child.is_running() or child.status() == "zombie" for child in children)

    soon(have_ended)
    with serving(tmp_path / "library") as client:
        assert [ended(client, reply)["state"] for reply in replies] == ["done"] * 3
        assert sorted(video["title"] for video in client.get("/v1/videos").json()["videos"]) == ["0", "1", "2"]


@pytest.mark.stack
def test_replicas_share_the_jobs_and_take_over_from_one_that_dies(postgres, triton, milvus, tmp_path):
    shared = {"REELSEEK_DATABASE_URL": postgres.new_database(), "REELSEEK_TRITON_URL": triton.url}
    shared |= {"REELSEEK_MILVUS_URI": milvus.url, "REELSEEK_UPLOADS": str(tmp_path / "uploads")}
    with serving(tmp_path / "a", **shared, **faults(tmp_path / "faults")) as first:
        stuck = send(first, clip(tmp_path / "hang.mp4"), channels="visual")
        reaches(first, stuck, "running")
        with serving(tmp_path / "b", **shared) as second:
            path, key = clip(tmp_path / "once.mp4"), {"Idempotency-Key": "once"}
            twice = [send(replica, path, headers=key, title="Once") for replica in (first, second)]
            assert twice[0].json()["job_id"] == twice[1].json()["job_id"]
            assert ended(first, twice[0])["state"] == "done"
            first.server.kill()
            assert ended(second, stuck)["state"] == "done"
            assert titles(second, "a sailing boat", channels=["visual"]) == ["hang"]
