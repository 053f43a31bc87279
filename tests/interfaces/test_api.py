import base64
import contextlib
import io
import json
import os
import subprocess

import httpx
import pytest

from examples.studio import picture, snowman
from tests.conftest import COMMAND, run


@contextlib.contextmanager
def serving(folder, stderr=None, **environment):
    command = [COMMAND, "serve", "--port", "0", "--json", "--library", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=os.environ | environment) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["url"], timeout=300) as client:
                assert client.get("/readyz").json() == {"status": "ready"}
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


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "http://other.example"}, {"Origin": "null"}])
def test_other_sites_get_no_answer(client, headers):
    assert client.get("/v1/videos", headers=headers).status_code == 403


def test_a_key_is_required_once_it_is_set(tmp_path):
    with serving(tmp_path, REELSEEK_API_KEY="sesame") as client:
        statuses = [
            client.get("/v1/videos", headers={"Authorization": f"Bearer {key}"}).status_code for key in ("x", "sesame")
        ]
        assert (client.get("/v1/videos").status_code, statuses) == (401, [401, 200])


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
