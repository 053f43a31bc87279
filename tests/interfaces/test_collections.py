"""Two owners of the same file on one server, who must never meet."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from reelseek import Filter, Library, NotFoundError
from reelseek.errors import ForbiddenError
from tests.conftest import run
from tests.interfaces.test_api import serving
from tests.interfaces.test_jobs import clip, ended, send, titles

CUE = "1\n00:00:00,000 --> 00:00:01,000\n{}\n"
ORDERS = {"north": "marmalade", "south": "anchovies"}
QUESTION = "What does the office order?"
BODIES = {
    "/v1/search": {"query": QUESTION},
    "/v1/chat": {"message": "Summarise the first one.", "thread_id": "south-only"},
    "/v1/videos/{video_id}": {"metadata": {"title": "taken"}},
}
REQUIRED = {"/v1/videos/{video_id}/clip": {"start_s": 0, "end_s": 1}}


def subtitles(text):
    return [("a.en.srt", CUE.format(text).encode())]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """The library lies under the root, which is the worst place for it."""
    root = tmp_path_factory.mktemp("office")
    at, path = ("--library", root / "library", "--json"), clip(root / "a.mp4")
    with serving(root / "library", words=["--root", root], REELSEEK_WRITE_API_KEY="all") as anonymous:

        def client(key):
            return httpx.Client(base_url=anonymous.base_url, headers={"Authorization": f"Bearer {key}"}, timeout=300)

        owners = {}
        for name, order in ORDERS.items():
            own = client(json.loads(run("keys", "add", name, "--collection", name, "--write", *at).stdout)["key"])
            said = subtitles(f"The office orders {order}.")
            job = ended(own, send(own, path, headers={"Idempotency-Key": "1"}, subtitles=said, channels="speech"))
            assert order in own.post("/v1/chat", json={"message": QUESTION, "thread_id": f"{name}-only"}).text
            assert order in own.post("/v1/search", json={"query": QUESTION}).text
            owners[name] = SimpleNamespace(client=own, job=job)
        yield SimpleNamespace(root=root, at=at, anonymous=anonymous, client=client, **owners)


def operations(office):
    """Every route that the server has, so that a new one cannot be forgotten, aimed at what is south's."""
    south = office.south.job
    names = {"video_id": south["video_id"], "job_id": south["job_id"], "thread_id": "south-only"}
    for route, methods in office.north.client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            body = BODIES.get(route) if method in ("post", "patch") else None
            yield route, {"method": method, "url": route.format(**names), "json": body, "params": REQUIRED.get(route)}


def test_no_route_shows_or_changes_the_other_owners_things(office):
    south, before = office.south.job, office.south.client.get("/v1/videos").json()
    secrets = ["anchovies", south["path"], south["job_id"]]
    for route, request in operations(office):
        reply = office.north.client.request(**request)
        is_aimed = "{" in route and "thread_id" not in route
        assert reply.status_code == 404 if is_aimed else south["video_id"] not in reply.text, request
        assert [secret for secret in secrets if secret in reply.text] == [], request
    assert office.south.client.get("/v1/videos").json() == before
    assert len(office.south.client.get("/v1/threads/south-only").json()["turns"]) == 1
    assert office.north.client.get("/metrics").status_code == 403


def test_every_route_but_health_needs_a_key(office):
    statuses = {route: office.anonymous.request(**request).status_code for route, request in operations(office)}
    assert {route for route, status in statuses.items() if status != 401} == {"/healthz", "/readyz"}


def test_every_route_refuses_a_parameter_that_it_does_not_know(office):
    for route, request in operations(office):
        if route.startswith("/v1/"):
            reply = office.south.client.request(**request | {"params": {"tenant": "x", **(request["params"] or {})}})
            assert (reply.status_code, "'tenant'" in reply.text) == (422, True), request


def test_the_cookie_for_media_has_its_keys_scope(office):
    cookies = dict(office.north.client.post("/v1/session").cookies)
    with httpx.Client(base_url=office.anonymous.base_url, cookies=cookies) as browser:
        replies = [browser.get(f"/v1/videos/{owner.job['video_id']}/media") for owner in (office.north, office.south)]
    assert [reply.status_code for reply in replies] == [200, 404]


@pytest.mark.parametrize(
    "limit",
    [
        {"video_ids": []},
        {"filter": {"folders": []}},
        {"filter": {"collections": []}},
        {"filter": {"collections": ["south"]}},
    ],
)
def test_a_limit_only_ever_shrinks_a_scope(office, limit):
    found = office.north.client.post("/v1/search", json={"query": QUESTION} | limit).json()
    answer = office.north.client.post("/v1/chat", json={"message": QUESTION} | limit).json()
    assert found["results"] == answer["results"] == answer["citations"] == []


def test_the_key_of_the_settings_covers_every_collection_but_no_one_elses_threads(office):
    everyone = office.client("all")
    assert {video["collection"] for video in everyone.get("/v1/videos").json()["videos"]} >= {"north", "south"}
    assert len(titles(everyone, QUESTION, filter={"collections": ["South"]})) == 1
    assert everyone.get("/v1/threads").json()["threads"] == []
    assert everyone.delete("/v1/threads/south-only").status_code == 404
    assert "anchovies" in run("threads", "south-only", "--key", "south", *office.at).stdout


def test_a_job_by_path_reaches_no_file_of_another_owner(office):
    theirs = clip(office.root / "theirs/payroll.mp4")
    assert run("index", theirs, "--collection", "east", "--channels", "description", *office.at).returncode == 0
    (office.root / "link.mp4").symlink_to(theirs)
    (office.root / "upload.mp4").symlink_to(office.south.job["path"])
    west = office.client(
        json.loads(run("keys", "add", "w", "--collection", "west", "--write", *office.at).stdout)["key"]
    )

    def index(path):
        return west.post("/v1/jobs", json={"path": str(path), "channels": ["description"]})

    assert [index(path).status_code for path in (theirs, office.south.job["path"])] == [404, 403]
    assert ended(west, index(office.root))["report"] == {"indexed": 1, "unchanged": 0, "failed": []}
    assert [video["paths"] for video in west.get("/v1/videos").json()["videos"]] == [[str(office.root / "a.mp4")]]


def test_corrected_subtitles_replace_the_old_and_a_deleted_video_leaves_no_word(office, tmp_path):
    north, path = office.north.client, clip(tmp_path / "code.mp4")
    for word in ("zeppelin", "xylophone"):
        job = ended(north, send(north, path, subtitles=subtitles(f"The code word is {word}."), channels="speech"))
    found = north.post("/v1/search", json={"query": "the code word is zeppelin", "group_by": "moment"}).text
    assert "xylophone" in found and "zeppelin" not in found
    assert "xylophone" in north.post("/v1/chat", json={"message": "What is the code word?", "thread_id": "code"}).text

    assert north.delete(f"/v1/videos/{job['video_id']}").status_code == 204
    (turn,) = north.get("/v1/threads/code").json()["turns"]
    assert (turn["message"], turn["reply"]["citations"]) == ("What is the code word?", [])
    assert "removed" in turn["reply"]["answer"] and "marmalade" in str(turn["reply"]["results"])
    stored = [path for path in (office.root / "library").rglob("*") if path.is_file()]
    assert [path for path in stored if b"ylophone" in path.read_bytes()] == []


def test_a_key_counts_from_when_it_is_made_to_when_it_is_revoked_and_leaves_the_server_closed(tmp_path):
    at = "--library", tmp_path, "--json"
    with serving(tmp_path) as client:
        assert client.get("/v1/videos").status_code == 200
        key = json.loads(run("keys", "add", "reader", "--collection", "a", *at).stdout)["key"]
        shown = {"Authorization": f"Bearer {key}"}
        assert [client.get("/v1/videos", headers=headers).status_code for headers in ({}, shown)] == [401, 200]
        assert client.post("/v1/jobs", json={"path": "."}, headers=shown).status_code == 403
        assert [key["name"] for key in json.loads(run("keys", "list", *at).stdout)["keys"]] == ["reader"]
        assert run("keys", "revoke", "Reader", *at).returncode == 0
        assert [client.get("/v1/videos", headers=headers).status_code for headers in ({}, shown)] == [401, 401]
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_links_and_manifests_lead_nowhere_outside_the_roots(library, tmp_path):
    inside, outside = clip(tmp_path / "root/a.mp4"), clip(tmp_path / "private/diary.mp4")
    library.index(outside, channels="description")
    (tmp_path / "private/notes").write_text(CUE.format("The merger is on Friday.").replace("01,000", "merger"))
    (tmp_path / "root/a.en.srt").symlink_to(tmp_path / "private/notes")
    (tmp_path / "root/folder").symlink_to(tmp_path / "private")
    (tmp_path / "root/manifest.csv").write_text("path,title\n../private/diary.mp4,Taken\n../private/none.mp4,Taken\n")
    report = library.index(inside.parent, channels="description,speech", within=[inside.parent])
    assert (report.indexed, library.transcript(inside), library.video(outside).title) == (1, [], "diary")
    assert [Path(failure.path).name for failure in report.failed] == ["a.en.srt", "folder", *["manifest.csv"] * 2]
    assert not re.search("merger|diary|exist", str(report))


def test_a_file_stays_in_its_collection_when_it_is_indexed_again_or_moved(library, tmp_path):
    path = clip(tmp_path / "videos/a.mp4")
    library.index(path, collection="North", channels="description")
    library.index(moved := path.rename(path.with_name("b.mp4")), channels="description")
    library.index(moved, channels="description")
    assert [(video.collection, video.paths) for video in library.videos().videos] == [("north", [str(moved)])]
    library.index(moved, collection="south", channels="description")
    assert library.only("south").remove(moved) == [str(moved)]
    assert library.video(moved).collection == "north"
    with pytest.raises(NotFoundError):
        library.only("south").only(["north", "south"]).video(moved)
    with pytest.raises(ForbiddenError):
        library.only("north").backup(tmp_path / "backup")


def test_a_collection_ranks_as_a_library_of_its_own_does(indexed, engine, footage, tmp_path):
    def answers(library, wanted):
        queries = ("the doctor told him to rest", "a bakery near the station", "sales")
        found = (library.search(query, group_by="moment", filter=wanted).results for query in queries)
        return [(hit.path, hit.start_s, hit.score) for hits in found for hit in hits]

    crowd = clip(tmp_path / "crowd.mp4")
    said = (f"00:{at // 60:02}:{at % 60:02},000 --> 00:{at // 60:02}:{at % 60:02},500\n" for at in range(0, 400, 5))
    crowd.with_suffix(".srt").write_text("".join(f"{timing}The doctor saw the bakery's sales.\n\n" for timing in said))
    with Library(shutil.copytree(indexed.settings.library, tmp_path / "shared"), engine=engine) as shared:
        shared.index(crowd, collection="other", channels="speech")
        assert answers(shared, Filter(collections=["default"])) == answers(indexed, None) != answers(shared, None)


def test_no_transaction_is_opened_outside_the_store():
    package = Path(__file__).parents[2] / "orchestrator/reelseek"
    outside = [path for path in package.rglob("*.py") if not path.is_relative_to(package / "store")]
    assert [path.name for path in outside if re.search(r"catalog\.(read|write|current)\(", path.read_text())] == []
