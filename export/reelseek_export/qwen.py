"""Qwen2-VL and Qwen3-VL embedders, for torch, ONNX Runtime or TensorRT."""

import gc
import hashlib
import json
import shutil
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel

from reelseek_export import engines, qwen_onnx
from reelseek_export.checkpoint import ExportError, fingerprint
from reelseek_export.parity import PROBES, check_parity, probe_images
from reelseek_export.reference import write_reference
from reelseek_inference.arrays import Floats
from reelseek_inference.device import DEVICE, load_weights
from reelseek_inference.prepared import WEIGHTS, Card
from reelseek_inference.qwen import embedder, tuned
from reelseek_inference.qwen.embedder import PROMPTING, Embedder
from reelseek_inference.qwen.patches import GEOMETRIES, MERGE
from reelseek_inference.qwen.recipe import Recipe, RecipeError, recipe_for
from reelseek_inference.qwen.stock import Stock

_NEEDED = {"onnx": dict.fromkeys(("onnxscript", "onnxruntime"), "Install Reelseek with its `onnx` extra.")}
_NEEDED["tensorrt"] = _NEEDED["onnx"] | {"tensorrt": "Install it from NVIDIA, or choose another runtime."}


def export(name: str, checkpoint: Path, out: Path, runtime: str) -> Card:
    config = AutoConfig.from_pretrained(checkpoint, trust_remote_code=False)
    kind, dimensions = config.model_type, config.text_config.hidden_size
    unit = GEOMETRIES[kind].patch * MERGE
    recipe = recipe_of(name, checkpoint, kind)
    shutil.copyfile(checkpoint / "tokenizer.json", out / "tokenizer.json")
    described = {"model_type": kind, "dimensions": dimensions, "recipe": asdict(recipe)}
    (out / PROMPTING).write_text(json.dumps(described), encoding="utf-8")

    if kind == "qwen2_vl" and runtime in ("onnx", "tensorrt"):
        ours = _as_graphs(checkpoint, out, runtime)
    else:
        ours, runtime = _as_weights(checkpoint, out), "torch"
    write_reference(ours.embed_texts, out, takes_media=True)
    prompting = hashlib.sha256(json.dumps(asdict(recipe)).encode()).hexdigest()[:8]
    family = kind.replace("_", "-")
    mark = fingerprint(checkpoint, f"{family}-1-{prompting}")
    return Card(family, mark, dimensions, recipe.image_side, unit, recipe.window, runtime=runtime)


def recipe_of(name: str, checkpoint: Path, kind: str, otherwise: str = "") -> Recipe:
    if kind not in GEOMETRIES:
        raise ExportError(f"{name} is a {kind!r} model, and not a Qwen2-VL or a Qwen3-VL.")
    if not (checkpoint / "tokenizer.json").exists():
        raise ExportError(f"{name} has no tokenizer.json. Save its tokenizer into the folder with transformers.")
    try:
        # Only a folder's own name counts, not those of the folders above it.
        recipe = recipe_for(Path(name).resolve().name, checkpoint, kind, otherwise=otherwise)
    except RecipeError as error:
        raise ExportError(str(error)) from error
    if recipe.image_side % (unit := GEOMETRIES[kind].patch * MERGE):
        raise ExportError(f"the image_side of {name} is {recipe.image_side}; it must be a multiple of {unit}.")
    return recipe


def _as_weights(checkpoint: Path, out: Path) -> Embedder:
    load(checkpoint, torch.bfloat16).save_pretrained(out / WEIGHTS)
    gc.collect()
    model, prompter = load_weights(out), embedder.read_prompter(out)
    stock = Embedder(prompter, Stock(model, prompter))
    if model.config.model_type != "qwen2_vl":
        return stock
    expected, ours = _probe(stock), Embedder(prompter, tuned.towers(model, prompter))
    check_parity("encoder", _probe(ours), expected)
    return ours


def _as_graphs(checkpoint: Path, out: Path, runtime: str) -> Embedder:
    _require(runtime)
    model, prompter = load(checkpoint, torch.float32), embedder.read_prompter(out)
    expected = _probe(Embedder(prompter, Stock(model.to(DEVICE), prompter)))
    qwen_onnx.write(tuned.towers(model.cpu(), prompter), out)
    del model
    gc.collect()
    ours = embedder.onnx(out)
    from_onnx = _probe(ours)
    check_parity("ONNX encoder", from_onnx, expected)
    if runtime == "tensorrt":
        del ours
        for tower, ranges in qwen_onnx.ranges(out).items():
            engines.build(out / tower, ranges)
        ours = embedder.tensorrt(out)
        check_parity("TensorRT encoder", _probe(ours), from_onnx)
    return ours


def _require(runtime: str) -> None:
    for package, advice in _NEEDED[runtime].items():
        if not find_spec(package):
            raise ExportError(f"{package} is not installed. {advice}")
    if runtime == "tensorrt" and DEVICE.type != "cuda":
        raise ExportError("TensorRT engines are built on the GPU that will run them, and there is none here.")


def load(checkpoint: Path, dtype: torch.dtype) -> Any:
    model, report = AutoModel.from_pretrained(
        checkpoint, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise ExportError(f"{checkpoint} lacks the tensor {min(report['missing_keys'])}.")
    return model


def _probe(encoder: Embedder) -> Floats:
    """Texts, pictures and a clip, alone and together, at other shapes than any that was traced."""
    unit = encoder.prompter.geometry.patch * MERGE
    images = probe_images(6 * unit)[:, : 4 * unit]
    alone = [encoder.embed_texts(PROBES[:1]), encoder.embed_images(images[:1, :unit])]
    clips = encoder.embed_clips([images[[0, 1, 0]]], [[0, 1, 2]])
    return np.concatenate([*alone, encoder.embed_texts(PROBES), encoder.embed_images(images), clips])
