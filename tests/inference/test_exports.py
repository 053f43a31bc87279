"""Exports for runtimes other than OpenVINO, made as users make them and compared with the original."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks import random_qwen
from examples.studio import ball, boat, picture, spoken
from reelseek.settings import DEFAULT_VISUAL_MODEL, load_settings
from reelseek_export import qwen, qwen_onnx
from reelseek_export.checkpoint import ExportError
from reelseek_inference.device import DEVICE
from reelseek_inference.families import load
from reelseek_inference.prepared import Card, UnavailableError, prepare
from reelseek_inference.qwen import embedder
from reelseek_inference.qwen.stock import Stock

TEXTS = ["a red ball", "ein Segelboot auf dem Meer, weit draußen"]


def loaded(model, cache, runtime):
    folder = prepare(str(model), cache, runtime)
    return load(Card.read(folder).family, folder), Card.read(folder)


def pictures(width, height):
    return np.stack([picture(scene).resize((width, height)) for scene in (ball, boat, ball)])


def everything(encoder):
    unit = 2 * encoder.prompter.geometry.patch
    images = pictures(5 * unit, 3 * unit)
    clips = encoder.embed_clips([images, images[:1]], [[0, 1, 2], [0]])
    return np.concatenate([encoder.embed_texts(TEXTS), encoder.embed_images(images[:1]), clips])


@pytest.fixture
def checkpoint(tmp_path):
    return random_qwen.save_tiny(tmp_path / "tiny-varco")


@pytest.mark.parametrize(
    ("generation", "runtime", "least"), [(2, "torch", 0.999), (2, "onnx", 0.9999), (3, "torch", 0.999)]
)
def test_an_exported_qwen_agrees_with_transformers(tmp_path, generation, runtime, least):
    ours, card = loaded(random_qwen.save_tiny(tmp_path / "tiny-varco", generation=generation), tmp_path, runtime)
    stock = Stock(random_qwen.model("tiny", generation=generation).to(DEVICE), ours.prompter)
    assert (card.family, card.runtime, card.window) == (f"qwen{generation}-vl", runtime, 4)
    assert np.vecdot(everything(ours), everything(embedder.Embedder(ours.prompter, stock))).min() > least


def export(checkpoint, runtime="torch", out="out"):
    (checkpoint.parent / out).mkdir()
    with torch.no_grad():
        return qwen.export(str(checkpoint), checkpoint, checkpoint.parent / out, runtime)


def test_another_recipe_has_another_fingerprint(checkpoint):
    before = export(checkpoint)
    (checkpoint / "reelseek.toml").write_text('like = "gme"')
    assert export(checkpoint, out="again").fingerprint != before.fingerprint


def test_a_checkpoint_with_the_first_releases_key_names_is_read(checkpoint):
    export(checkpoint, out="new")
    tensors = load_file(checkpoint / "model.safetensors")
    renamed = {name.removeprefix("model.").replace("language_model.", "model."): t for name, t in tensors.items()}
    renamed = {name if name.startswith(("model.", "visual.")) else f"model.{name}": t for name, t in renamed.items()}
    save_file(renamed, checkpoint / "model.safetensors", {"format": "pt"})
    config = json.loads((checkpoint / "config.json").read_text())
    rope = config["text_config"].pop("rope_parameters")
    flat = config.pop("text_config") | config | {"rope_theta": rope["rope_theta"]}
    flat["rope_scaling"] = {"type": "mrope", "mrope_section": rope["mrope_section"]}
    (checkpoint / "config.json").write_text(json.dumps(flat | {"auto_map": {"AutoModel": "own.Code"}}))
    export(checkpoint, out="old")
    new, old = (everything(embedder.tuned(checkpoint.parent / name)) for name in ("new", "old"))
    np.testing.assert_allclose(new, old, atol=1e-5)


def test_a_checkpoint_that_lacks_a_tensor_is_refused(checkpoint):
    tensors = load_file(checkpoint / "model.safetensors")
    save_file(
        {name: t for name, t in tensors.items() if "merger.ln_q.bias" not in name}, checkpoint / "model.safetensors"
    )
    with pytest.raises(ExportError, match=r"lacks the tensor .*merger\.ln_q\.bias"):
        export(checkpoint)


def test_tensorrt_that_is_not_installed_is_named_and_nothing_is_published(checkpoint, tmp_path):
    with pytest.raises(UnavailableError, match="tensorrt is not installed"):
        prepare(str(checkpoint), tmp_path / "cache", "tensorrt")
    assert not any(path.is_dir() for path in (tmp_path / "cache").iterdir())


def test_an_engines_ranges_fit_the_onnx_inputs_and_a_straying_engine_is_refused(checkpoint, monkeypatch):
    import onnx

    def build(tower, ranges):
        declared = {given.name: given.type.tensor_type.shape.dim for given in onnx.load(f"{tower}.onnx").graph.input}
        assert list(declared) == list(ranges)
        for name, (least, usual, most) in ranges.items():
            assert [axis.dim_value for axis in declared[name]] == [
                a * (a == b) for a, b in zip(least, most, strict=True)
            ]
            assert all(a <= b <= c for a, b, c in zip(least, usual, most, strict=True))

    def straying(path):
        tower = embedder.OnnxTower(path)
        return lambda *inputs: tower(*inputs).roll(1, -1)

    monkeypatch.setattr(qwen, "_require", lambda runtime: None)
    monkeypatch.setattr(qwen.engines, "build", build)
    monkeypatch.setattr(embedder, "tensorrt", lambda folder: embedder.on_graphs(straying, folder))
    with pytest.raises(ExportError, match="TensorRT encoder differs"):
        export(checkpoint, "tensorrt")
    assert qwen_onnx.ranges(checkpoint.parent / "out")["language"]["grid"][2][1] == 2304


def test_siglip_on_torch_shares_the_space_and_the_fingerprint(engine):
    ours, card = loaded(DEFAULT_VISUAL_MODEL, load_settings().model_cache, "torch")
    images = pictures(224, 224)
    assert card.fingerprint == engine.describe(DEFAULT_VISUAL_MODEL).fingerprint
    assert np.vecdot(ours.embed_images(images), engine.embed_images(DEFAULT_VISUAL_MODEL, images)).min() > 0.99
    assert np.vecdot(ours.embed_texts(TEXTS), engine.embed_passages(DEFAULT_VISUAL_MODEL, TEXTS)).min() > 0.99


def test_whisper_on_ctranslate2_alone_hears_the_words():
    whisper, card = loaded("openai/whisper-tiny", load_settings().model_cache, "torch")
    speech = spoken("The doctor told him to drink more water.")
    audio = np.interp(np.arange(0, len(speech), 22_050 / 16_000), np.arange(len(speech)), speech).astype(np.float32)
    (heard,) = whisper.transcribe([audio])
    assert (card.runtime, heard.language) == ("ctranslate2", "en")
    assert "drink more water" in heard.lines[0][2]
