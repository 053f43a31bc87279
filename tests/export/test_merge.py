import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks import random_qwen
from reelseek_export.checkpoint import ExportError
from reelseek_export.merge import merge
from reelseek_export.qwen import load


@pytest.fixture
def three(tmp_path):
    """Finetuned in shards; the retrieval model under old transformers' names; the base under newer ones."""
    models = [random_qwen.model("tiny", seed=seed) for seed in range(3)]
    models[0].save_pretrained(tmp_path / "f", max_shard_size="300KB")
    random_qwen.tokenizer().save(str(tmp_path / "f/tokenizer.json"))
    renames = {"r": lambda key: key.replace("language_model.", "model."), "b": lambda key: f"model.{key}"}
    for (name, rename), model in zip(renames.items(), models[1:], strict=True):
        model.config.save_pretrained(tmp_path / name)
        tensors = {rename(key): value for key, value in model.state_dict().items()} | {"lm_head.weight": torch.ones(1)}
        save_file(tensors, tmp_path / name / "model.safetensors")
    return [model.state_dict() for model in models], [str(tmp_path / name) for name in ("f", "r", "b", "out")]


@pytest.mark.parametrize("scale", [1, -0.5])
def test_the_merge_equals_the_formula(three, tmp_path, scale):
    (finetuned, retrieval, base), folders = three
    merge(*folders, scale)
    assert len(list(tmp_path.glob("out/*.safetensors"))) > 1
    for key, merged in load(tmp_path / "out", torch.float32).state_dict().items():
        torch.testing.assert_close(merged, finetuned[key] + scale * (retrieval[key] - base[key]))


@pytest.mark.parametrize("fault", ["shape", "absent", "cut", "pickle", "taken"])
def test_what_does_not_match_is_refused_before_anything_is_written(three, tmp_path, fault):
    file, key = tmp_path / "r/model.safetensors", "model.layers.1.mlp.up_proj.weight"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    faults = {
        "shape": (
            lambda: save_file(tensors | {key: torch.ones(2)}, file),
            r"layers.1.mlp.up_proj.weight is \[96, 64\]",
        ),
        "absent": (
            lambda: save_file({k: v for k, v in tensors.items() if k != key}, file),
            "up_proj.weight .* absent in",
        ),
        "cut": (lambda: file.write_bytes(file.read_bytes()[:-9]), "no whole safetensors"),
        "pickle": (lambda: file.rename(file.with_name("pytorch_model.bin")), "safetensors format"),
        "taken": (lambda: shutil.copytree(tmp_path / "b", tmp_path / "out"), "not empty"),
    }
    faults[fault][0]()
    before = set(tmp_path.rglob("*"))
    with pytest.raises(ExportError, match=faults[fault][1]):
        merge(*three[1], 1)
    assert set(tmp_path.rglob("*")) == before
