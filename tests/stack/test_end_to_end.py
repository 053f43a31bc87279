"""The commands and the API on real Triton, Milvus and PostgreSQL."""

import json
import os
import shutil
from pathlib import Path

import pytest

from reelseek import Library
from stack.server import free_port
from tests.conftest import names, run
from tests.interfaces.test_api import serving
from tests.stack.conftest import inferences, rows_in_milvus


def best(client, query):
    found = client.post("/v1/search", json={"query": query}).json()
    assert found["degraded"] == []
    return Path(found["results"][0]["path"]).name


def doctor(environment):
    done = run("doctor", "--json", env=os.environ | environment)
    assert "secret" not in done.stdout and done.stderr == ""
    return done.returncode, {(check["name"], check["status"]) for check in json.loads(done.stdout)["checks"]}


@pytest.mark.stack
def test_videos_go_through_all_three_servers_to_replicas_that_hold_nothing(deployment, triton, footage, tmp_path):
    environment = deployment.environment | {"REELSEEK_LIBRARY": str(tmp_path / "library")}
    environment |= {"REELSEEK_MODEL_CACHE": str(tmp_path / "models"), "REELSEEK_LOG_LEVEL": "error"}
    servers = {("software", "ok"), ("triton", "ok"), ("milvus", "ok")}
    assert doctor(environment) == (0, {*servers, ("library", "note")})
    assert deployment.select("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []

    with serving(tmp_path / "first", **environment) as first, serving(tmp_path / "second", **environment) as second:
        assert not deployment.rows_in_postgres() and not deployment.rows_in_milvus()
        idle = inferences(triton)
        done = run("index", footage, "--json", env=os.environ | environment)
        assert (done.returncode, json.loads(done.stdout)) == (0, {"indexed": 4, "unchanged": 0, "failed": []})
        indexed, rows = inferences(triton), deployment.rows_in_postgres()
        assert indexed > idle
        assert len({generation for generation, _, _ in rows}) == 3
        assert deployment.rows_in_milvus() == rows

        expected = {"a red ball": "v1.mp4", "opening a bakery": "v2.mp4", "学校停课": "v3.mp4", "oslo diary": "v3.mp4"}
        for replica in (first, second):
            assert {query: best(replica, query) for query in expected} == expected
        assert inferences(triton) > indexed
        assert doctor(environment) == (0, {*servers, ("library", "ok")})

        assert run("remove", footage / "v3.mp4", env=os.environ | environment).returncode == 0
        assert "v3.mp4" not in (best(first, "a snowman"), best(second, "oslo diary"))
        assert deployment.rows_in_milvus() == deployment.rows_in_postgres() < rows
    assert list(tmp_path.iterdir()) == []


@pytest.mark.stack
def test_an_embedded_library_moves_to_milvus_with_no_model(indexed, milvus, engine, tmp_path):
    folder = shutil.copytree(indexed.settings.library, tmp_path / "library")
    environment = {"REELSEEK_MILVUS_URI": milvus.url, "REELSEEK_LIBRARY": str(folder)}
    assert ("milvus", "note") in doctor(environment)[1]
    no_models = {"REELSEEK_MODEL_CACHE": str(tmp_path / "models")}
    done = run("reindex", "--vectors-only", "--json", env=os.environ | environment | no_models)
    written = json.loads(done.stdout)["vectors"]
    assert (done.returncode, sorted(written), done.stderr) == (0, ["description", "speech", "visual"], "")
    assert not (tmp_path / "models").exists()
    assert not rows_in_milvus(milvus.url, indexed.catalog.unique_id())  # a copy has collections of its own
    assert ("milvus", "note") not in doctor(environment)[1]
    with Library(folder, engine=engine, milvus_uri=milvus.url) as library:
        assert rows_in_milvus(milvus.url, library.catalog.unique_id()).total() == sum(written.values())
        for query in ("a red ball", "bakery", "heavy snow closed the school"):
            assert names(library.search(query)) == names(indexed.search(query))


def test_doctor_names_each_server_that_is_not_there():
    environment = {
        "REELSEEK_TRITON_URL": f"127.0.0.1:{free_port()}",
        "REELSEEK_MILVUS_URI": f"http://me:secret@127.0.0.1:{free_port()}",
        "REELSEEK_DATABASE_URL": f"postgres://me:secret@127.0.0.1:{free_port()}/films",
        "REELSEEK_DEADLINE_S": "1",
    }
    problems = {(name, "problem") for name in ("triton", "milvus", "library")}
    assert doctor(environment) == (1, {("software", "ok"), *problems})
