import base64
import contextlib
import io
import json
import os
import subprocess

import av
import httpx
import pytest
from PIL import Image

from examples.studio import picture, snowman
from tests.conftest import COMMAND, run


@contextlib.contextmanager
def serving(folder, stderr=None, words=(), **environment):
    command = [COMMAND, "serve", "--port", "0", "--json", "--library", folder, *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=os.environ | environment) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=300) as client:
                assert client.get("/readyz").json() == {"status": "ready"}
                client.server = server
                yield client
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def client(indexed):
    with serving(indexed.settings.library) as client:
        yield client


def test_the_command_line_prints_what_the_routes_return(client, indexed):
    at = "--json", "--library", indexed.settings.library
    found = client.post("/v1/search", json={"query": "bakery"}).json()
    assert found == json.loads(run("search", "bakery", *at).stdout)
    assert set(found["results"][0]) == {"video_id", "path", "title", "start_s", "end_s", "score", "evidence"}
    assert client.get("/v1/videos").json() == json.loads(run("list", *at).stdout)


def test_search_by_image_with_a_filter(client):
    picture(snowman).save(image := io.BytesIO(), "PNG")
    body = {"image": base64.b64encode(image.getvalue()).decode(), "filter": {"metadata": {"tags": ["norway"]}}}
    assert [hit["title"] for hit in client.post("/v1/search", json=body).json()["results"]] == ["Oslo diary"]


def test_pages_hold_each_video_once(client):
    first = client.get("/v1/videos", params={"limit": 2}).json()
    second = client.get("/v1/videos", params={"limit": 2, "cursor": first["next_cursor"]}).json()
    assert {"videos": first["videos"] + second["videos"], "next_cursor": second["next_cursor"]} == client.get(
        "/v1/videos"
    ).json()


def test_transcript(client, indexed, footage):
    reply = client.get(f"/v1/videos/{indexed.video(footage / 'v3.mp4').video_id}/transcript")
    assert reply.json() == {"segments": [{"start_s": 2, "end_s": 5, "text": "因为下大雪，学校停课三天。"}]}


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/v1/search", {"query": ""}, 400, "empty"),
        ("/v1/search", {"query": "x", "topk": 3}, 422, "topk"),
        ("/v1/search", {"query": "x", "top_k": 0}, 422, "top_k"),
        ("/v1/search", {"image": "bm90IGFuIGltYWdl"}, 400, "image"),
        ("/v1/search", {"query": "x", "filter": {"folders": ["a\0b"]}}, 400, "path"),
        ("/v1/videos?cursor=x", None, 400, "cursor"),
        ("/v1/videos/0123456789/transcript", None, 404, "no videos"),
    ],
)
def test_errors_name_their_cause(client, path, body, status, detail):
    reply = client.post(path, json=body) if body else client.get(path)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert detail in reply.json()["detail"]


def test_the_schema_is_served(client):
    assert "/v1/search" in client.get("/openapi.json").json()["paths"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_get_no_answer(client, headers):
    assert client.get("/v1/videos", headers=headers).status_code == 403


def test_a_read_key_reads_and_a_write_key_writes_too(library, footage):
    library.index(footage / "v1.mp4", channels="description")
    video = f"/v1/videos/{library.videos().videos[0].video_id}"
    with serving(library.settings.library, REELSEEK_API_KEY="look", REELSEEK_WRITE_API_KEY="touch") as client:

        def statuses(method, path, **options):
            keys = [{}, *({"Authorization": f"Bearer {key}"} for key in ("x", "look", "touch"))]
            return [client.request(method, path, headers=key, **options).status_code for key in keys]

        assert statuses("GET", "/") == statuses("GET", "/page/main.js") == [200] * 4
        assert statuses("GET", f"{video}/media") == [401, 401, 200, 200]
        assert statuses("POST", "/v1/search", json={"query": "x"}) == [401, 401, 200, 200]
        assert statuses("PATCH", video, json={"metadata": {}}) == [401, 401, 403, 200]
        assert statuses("POST", "/v1/videos") == [401, 401, 403, 415]
        assert statuses("POST", "/v1/jobs/1/retry") == statuses("DELETE", "/v1/jobs/1") == [401, 401, 403, 404]

        assert client.post("/v1/session", headers={"Authorization": "Bearer touch"}).json()["may_write"]
        assert "touch" not in client.cookies["reelseek-media"]
        assert [client.get(path).status_code for path in (f"{video}/thumbnail", "/v1/threads")] == [200, 401]
        assert statuses("DELETE", video) == [401, 401, 403, 204]


@pytest.mark.parametrize(
    ("body", "status", "limit"),
    [
        ({"query": "x" * 100_001}, 422, "100000"),
        ({"query": "x", "top_k": 1001}, 422, "1000"),
        ({"query": "x", "filter": {"metadata": {"a": list(range(6000)), "b": list(range(6000))}}}, 422, "10000"),
        ({"query": "x", "filter": {"folders": ["a"] * 101}}, 422, "100"),
        ({"image": ("1", (9000, 9000))}, 400, "64,000,000 pixels"),
        ({"image": ("1", (20_000, 20_000))}, 400, "64,000,000 pixels"),
        (64_000_001, 413, "64 MB"),
    ],
)
def test_a_refusal_names_its_limit(client, body, status, limit):
    if isinstance(body, int):
        unannounced = iter([b" " * body])
        replies = [client.post("/v1/search", content=content) for content in (b" " * body, unannounced)]
    else:
        if "image" in body:
            Image.new(*body["image"]).save(image := io.BytesIO(), "PNG")
            body = {"image": base64.b64encode(image.getvalue()).decode()}
        replies = [client.post("/v1/search", json=body)]
    assert {(reply.status_code, limit in reply.json()["detail"]) for reply in replies} == {(status, True)}


def test_a_filter_at_its_limit_is_answered(client):
    wanted = {"metadata": {"tags": ["norway", *range(9999)]}, "folders": ["/", *map(str, range(99))]}
    assert len(client.post("/v1/search", json={"query": "x", "filter": wanted}).json()["results"]) == 1


def test_uploads_and_rates_have_the_limits_that_are_set(tmp_path):
    with serving(tmp_path, REELSEEK_MAX_UPLOAD_GB="0.001", REELSEEK_MAX_REQUESTS_PER_S="3") as client:
        reply = client.post("/v1/videos", files={"file": ("a.mp4", bytes(1_000_001))})
        assert (reply.status_code, "0.001 GB" in reply.json()["detail"]) == (413, True)
        refused = next(reply for _ in range(100) if (reply := client.get("/v1/jobs")).status_code == 429)
        assert ("3 requests a second" in refused.json()["detail"], refused.headers["retry-after"]) == (True, "1")
        assert client.get("/healthz").status_code == 200


@pytest.fixture
def story(indexed, footage):
    return f"/v1/videos/{indexed.video(footage / 'v3.mp4').video_id}"


@pytest.mark.parametrize(
    ("asked", "status", "part"),
    [
        ("bytes=0-9", 206, slice(10)),
        ("bytes=100-", 206, slice(100, None)),
        ("bytes=-7", 206, slice(-7, None)),
        ("bytes=5-99999999", 206, slice(5, None)),
        ("bytes=9-2", 200, slice(None)),
        ("pages=1", 200, slice(None)),
    ],
)
def test_media_comes_by_range(client, story, footage, asked, status, part):
    reply = client.get(f"{story}/media", headers={"Range": asked})
    assert (reply.status_code, reply.headers["content-type"]) == (status, "video/mp4")
    assert reply.content == (footage / "v3.mp4").read_bytes()[part]


def test_a_range_past_the_end_is_refused(client, story):
    size = client.head(f"{story}/media").headers["content-length"]
    reply = client.get(f"{story}/media", headers={"Range": f"bytes={size}-"})
    assert (reply.status_code, reply.headers["content-range"]) == (416, f"bytes */{size}")


def test_thumbnails_clips_and_subtitles(client, story):
    assert Image.open(io.BytesIO(client.get(f"{story}/thumbnail?time_s=3&side=160").content)).size == (160, 90)
    clip = client.get(f"{story}/clip?start_s=7&end_s=99")
    assert av.open(io.BytesIO(clip.content)).duration == 3_000_000
    assert clip.headers["content-disposition"] == "attachment; filename*=utf-8''v3%2000.07-00.10.mp4"
    cue = "1\n00:00:02,000 --> 00:00:05,000\n因为下大雪，学校停课三天。\n\n"
    assert client.get(f"{story}/transcript?format=srt").text == cue
    assert client.get(f"{story}/transcript?format=vtt").text == "WEBVTT\n\n" + cue.replace(",", ".")


def test_a_player_that_leaves_frees_its_conversion(client, story):
    for _ in range(18):
        with client.stream("GET", f"{story}/stream") as reply:
            assert (reply.status_code, next(reply.iter_bytes())[4:8]) == (200, b"ftyp")


def test_a_running_server_sees_new_and_removed_videos(library, footage):
    with serving(library.settings.library) as client:

        def found():
            return [hit["path"] for hit in client.post("/v1/search", json={"query": "a snowman"}).json()["results"]]

        assert found() == []
        library.index(footage / "v1.mp4", channels="visual")
        assert found() == [str(footage / "v1.mp4")]
        library.index(footage / "v3.mp4", channels="visual")
        library.remove(footage / "v1.mp4")
        assert found() == [str(footage / "v3.mp4")]


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        (b'{"video_ids": [' + b"[]," * 300_000 + b"[]]}", "40,000 values"),
        (json.dumps({str(number): 0 for number in range(100_000)}).encode("utf-8"), "40,000 values"),
        (json.dumps({"video_ids": ["\u0122"] + [0] * 100_000}, ensure_ascii=False).encode("utf-16"), "40,000 values"),
        (b'{"query": "' + b"a " * 3_000_000 + b'"}', "2 MB"),
    ],
    ids=["lists", "fields", "utf-16", "text"],
)
def test_json_that_would_be_large_once_parsed_is_refused_first(client, body, limit):
    reply = client.post("/v1/search", content=body, headers={"Content-Type": "application/json"})
    assert (reply.status_code, limit in reply.json()["detail"]) == (413, True)


def test_a_large_image_and_a_query_of_commas_are_within_the_limits(client):
    picture(snowman).resize((1920, 1080)).save(image := io.BytesIO(), "BMP")
    body = {"image": base64.b64encode(image.getvalue()).decode(), "query": 'a",' * 30_000 + "," * 10_000}
    assert client.post("/v1/search", json=body).json()["results"][0]["title"] == "Oslo diary"
