"""A tiny Qwen2-VL in real Triton, fed by DALI, beside stock transformers fed by PyAV."""

import json
from pathlib import Path

import pytest
from transformers import AutoModel

from benchmarks import random_qwen
from examples.studio import ball, boat, chart, film, night, snowman, write
from reelseek import InputError, Library
from reelseek.engine.local import LocalEngine
from reelseek.media.chunks import Chunker
from reelseek.types import Coded
from reelseek_inference.device import DEVICE
from reelseek_inference.qwen.embedder import Embedder, read_prompter
from reelseek_inference.qwen.stock import Stock
from stack.triton import Triton
from tests.conftest import run
from tests.interfaces.test_api import serving
from tests.stack.conftest import rows_in_milvus

pytestmark = pytest.mark.stack
VP9 = {"codec": "libvpx-vp9", "options": {"g": "24", "cpu-used": "8", "deadline": "realtime"}}


class StockEngine(LocalEngine):
    def decodes(self, model):
        return ()

    def _model(self, model, task):
        prompter = read_prompter(self.folder(model))
        return getattr(Embedder(prompter, Stock(AutoModel.from_pretrained(model).to(DEVICE), prompter)), task)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for scene in (ball, boat, chart):
        write(folder / f"{scene.__name__}.webm", film((scene, 8)), **VP9)
    write(folder / "long.webm", film((snowman, 20), (night, 20)), **VP9)
    return folder


@pytest.mark.parametrize(("name", "runtime"), [("tiny-gme", "torch"), ("tiny-varco", "onnx")])
def test_qwen_in_triton_ranks_as_transformers_does(clips, milvus, tmp_path, monkeypatch, name, runtime):
    model = str(random_qwen.save_tiny(tmp_path / name))
    monkeypatch.setenv("REELSEEK_MODEL_CACHE", str(tmp_path / "models"))
    settings = {"visual_model": model, "channels": "visual", "exact_frames": True}
    with Triton.temporary() as triton:
        done = run("export", "repository", triton.repository, "--model", model, "--runtime", runtime, "--json")
        assert done.returncode == 0 and len(json.loads(done.stdout)["models"]) == 4, done.stderr
        triton.start()
        servers = {"triton_url": triton.url, "milvus_uri": milvus.url}

        stock = StockEngine(tmp_path / "models", runtime=runtime)
        with Library(tmp_path / "stock", engine=stock, **settings) as library:
            assert library.index(clips).indexed == 4
            expected = {query: library.search(query).results for query in random_qwen.captions(6, seed=1)}

        with Library(tmp_path / "served", **settings, **servers) as library:
            with monkeypatch.context() as patch:
                patch.delattr(Chunker, "decoded")
                assert library.index(clips).indexed == 4
            assert rows_in_milvus(milvus.url, library.catalog.unique_id()).total() == 5

            with pytest.raises(InputError, match="DALI cannot decode it"):
                library.engine.embed_footage(model, Coded([b"no"], [[0]], (28, 28), (False, 1, 1), (0.3, 0.1)), [0], 1)
            other = write(tmp_path / "not-for-dali.avi", film((ball, 8)), codec="mpeg4")
            assert library.index(other).indexed == 1 and library.remove(other)

        with serving(tmp_path / "served", **{f"REELSEEK_{key.upper()}": url for key, url in servers.items()}) as client:
            for query, hits in expected.items():
                found = client.post("/v1/search", json={"query": query}).json()["results"]
                assert [Path(hit["path"]).name for hit in found] == [Path(hit.path).name for hit in hits]
                assert [hit["score"] for hit in found] == pytest.approx([hit.score for hit in hits], rel=0.15)
    assert len({tuple(hit.path for hit in hits) for hits in expected.values()}) > 1
