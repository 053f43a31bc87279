"""What is particular to Triton, on the real server."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerClient

from reelseek import Library, ModelError
from reelseek.engine import repository, shared_frames
from reelseek.engine.connection import tensors
from reelseek.engine.repository import served_name
from reelseek.engine.triton import TritonEngine
from reelseek.settings import DEFAULT_TEXT_MODEL as TEXT
from reelseek.settings import DEFAULT_VISUAL_MODEL as VISUAL
from stack import triton_python
from stack.server import StackError
from stack.triton import Triton
from tests.conftest import names
from tests.engine.checkpoints import other_encoder

pytestmark = pytest.mark.stack

FRAMES = np.random.default_rng(0).integers(256, size=(3, 224, 224, 3), dtype=np.uint8)


@pytest.fixture
def client(triton):
    with InferenceServerClient(triton.url) as client:
        yield client


def counts(client, name):
    (statistics,) = client.get_inference_statistics(name).model_stats
    return np.array([statistics.inference_count, statistics.execution_count])


def regions(client):
    return [*client.get_system_shared_memory_status().regions, *Path("/dev/shm").glob("reelseek-*")]


def test_requests_that_wait_together_run_together_and_a_bad_one_fails_alone(triton, client):
    name, texts = served_name(VISUAL, "query"), [b"a boat"] * 8 + [b"\xff"] + [b"a ball"] * 8

    def ask(text):
        return client.infer(name, tensors({"text": np.array([[text]], object)})).as_numpy("vector")

    before = counts(client, name)
    with ThreadPoolExecutor(len(texts)) as pool:
        asked = [pool.submit(ask, text) for text in texts]
    requests, passes = counts(client, name) - before
    assert "UnicodeDecodeError" in str(asked.pop(8).exception())
    assert asked[0].result()[0] @ asked[7].result()[0] > 0.99 > asked[0].result()[0] @ asked[8].result()[0]
    assert passes <= requests / 2


def test_queries_overtake_indexing(triton, client):
    engine = TritonEngine(triton.url)
    encoder, frames = engine.describe(VISUAL), np.concatenate([FRAMES] * 10 * os.cpu_count())
    niceness = {role: triton.process_of(served_name(VISUAL, role)).nice() for role in ("query", "clip")}
    assert niceness["query"] < niceness["clip"]
    with ThreadPoolExecutor() as pool:
        indexing = pool.submit(engine.embed_images, VISUAL, frames)
        while not (regions(client) or indexing.done()):
            pass
        for query in ("a", FRAMES[0], "b", FRAMES[1]):
            assert engine.start_query(encoder, query).result().shape == (768,)
        assert not indexing.done()
    assert len(indexing.result()) == len(frames)


@pytest.mark.parametrize("shared", [True, False])
def test_frames_go_through_memory_only_where_it_is_shared(triton, client, engine, tmp_path, monkeypatch, shared):
    if not shared:
        monkeypatch.setattr(shared_frames, "FOLDER", tmp_path)
    remote, sent, infer = TritonEngine(triton.url), [], InferenceServerClient.infer

    def watched(self, name, inputs, **options):
        sent.append(len(inputs[0]._get_content() or b""))
        return infer(self, name, inputs, **options)

    monkeypatch.setattr(InferenceServerClient, "infer", watched)
    for _ in range(2):
        assert np.vecdot(remote.embed_images(VISUAL, FRAMES), engine.embed_images(VISUAL, FRAMES)).min() > 0.99
    assert sent == [0 if shared else FRAMES.nbytes] * 2
    assert [*regions(client), *tmp_path.iterdir()] == []


KILLED = """
import os, sys, numpy as np
from reelseek.engine.triton import TritonEngine
with TritonEngine(sys.argv[1])._frames.tensor("pixels", np.ones((1, 224, 224, 3), np.uint8)):
    os.kill(os.getpid(), 9)
"""


def test_what_a_killed_client_leaves_registered_the_next_takes_away(triton, client):
    with TritonEngine(triton.url)._frames.tensor("pixels", FRAMES):
        alive = regions(client)
        assert subprocess.run([sys.executable, "-c", KILLED, triton.url]).returncode == -signal.SIGKILL
        assert [type(region) for region in regions(client)] == [str, str]  # and no file
        TritonEngine(triton.url).embed_images(VISUAL, FRAMES)
        assert regions(client) == alive


WITHOUT_RUNTIMES = """
import json, sys, tomllib
from importlib.metadata import distribution, packages_distributions
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

wanted = [Requirement(line) for line in tomllib.load(open(sys.argv[1], "rb"))["dependency-groups"]["orchestrator"]]
installed = set()
while wanted:
    package = wanted.pop()
    for extra in {"", *package.extras}:
        if (key := (canonicalize_name(package.name), extra)) not in installed:
            installed.add(key)
            needs = map(Requirement, distribution(package.name).requires or ())
            wanted += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
absent = {"reelseek_inference", "reelseek_export"}
for module, owners in packages_distributions().items():
    if not any((canonicalize_name(owner), "") in installed for owner in owners):
        absent.add(module)
assert {"torch", "openvino", "transformers", "ctranslate2", "tokenizers"} < absent
sys.modules.update(dict.fromkeys(absent - {"reelseek", *sys.modules}))

import reelseek.api.server, reelseek.cli
from reelseek import Library
library = Library(sys.argv[2], triton_url=sys.argv[3])
assert library.index(sys.argv[4]).failed == []
print(json.dumps([library.search(query).results[0].path for query in ("a snowman", "a bakery")]))
"""


def test_the_orchestrators_own_packages_are_enough_and_its_library_opens_in_process(triton, footage, engine, tmp_path):
    project = Path(__file__).parents[2] / "pyproject.toml"
    found = subprocess.check_output([sys.executable, "-c", WITHOUT_RUNTIMES, project, tmp_path, triton.url, footage])
    assert json.loads(found) == [str(footage / "v3.mp4"), str(footage / "talks/v2.mp4")]
    with Library(tmp_path, engine=engine) as library:
        assert library.index(footage).indexed == 0
        assert names(library.search("a sailing boat"))[0] == "v1.mp4"


def test_a_second_encoder_is_served_beside_the_first_as_soon_as_it_is_written(triton, engine):
    other, exporter = other_encoder()
    remote = TritonEngine(triton.url)
    with pytest.raises(ModelError, match=r"does not serve .* `reelseek export repository"):
        remote.describe(other)
    repository.write(triton.repository, {exporter.describe(other): exporter.folder(other)})
    remote = TritonEngine(triton.url)
    for model, local in {other: exporter, TEXT: engine}.items():
        assert remote.describe(model) == local.describe(model)
        assert remote.embed_passages(model, ["a boat"])[0] @ local.embed_query(model, "a boat") > 0.99


def test_under_a_numpy_that_loses_tensors_no_model_loads():
    with Triton.temporary() as server:
        server.add([])
        model = server.repository / "voice/1/model.py"
        numpy_2 = str(triton_python.NUMPY_2)
        model.write_text(f"import sys; sys.path.insert(0, {numpy_2!r})\n{model.read_text()}")
        with pytest.raises(StackError):
            server.start()
        assert "tensors do not pass between this Triton and NumPy 2." in server.log.read_text()
