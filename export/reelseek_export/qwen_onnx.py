"""Qwen2-VL's two towers as ONNX files in float32, with every size free."""

import json
import logging
from pathlib import Path

import torch
from torch.export import Dim

from reelseek_inference.qwen.embedder import PROMPTING
from reelseek_inference.qwen.packing import Batch, Packed, Shape, pack
from reelseek_inference.qwen.patches import GEOMETRIES, MERGE, PAIR, places

type Range = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]
"""An input's least, usual and largest shape."""

_AXES = {
    "vision": {"patches": [0, 1], "places": [0]},
    "language": {"seen": [0], "ids": [0], "positions": [1], "grid": [0, 1], "cells": [0], "lasts": [0]},
}


def write(towers: Packed, out: Path) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    geometry, prefixes = towers.prompter.geometry, towers.prompter.prefixes
    # No free size is 1 in these, since tracing would then fix it.
    frames = torch.zeros(6, 2 * MERGE * geometry.patch, 5 * MERGE * geometry.patch, 3, dtype=torch.uint8)
    prompts = towers.prompter.texts(["one", "two words"])
    shape = Shape.of(prompts, prefixes)
    batch = Batch(*(part.clone() for part in shape.unpack(pack(prompts, prefixes, shape))))
    examples = {
        "vision": (geometry.cut([frames], torch.float32), places(*geometry.grid(frames)[1:], frames.device)),
        "language": (towers.nothing_seen.repeat(7, 1), *batch),
    }
    for name, axes in _AXES.items():
        torch.onnx.export(
            getattr(towers, name),
            examples[name],
            out / f"{name}.onnx",
            input_names=list(axes),
            output_names=["output"],
            dynamic_shapes=[dict.fromkeys(free, Dim.DYNAMIC) for free in axes.values()],
            opset_version=20,
            external_data=True,
            verbose=False,
        )


def ranges(folder: Path) -> dict[str, dict[str, Range]]:
    """The shapes that an engine is built for. A batch beyond them is run in halves."""
    described = json.loads((folder / PROMPTING).read_bytes())
    patch, recipe = GEOMETRIES[described["model_type"]].patch, described["recipe"]
    usual = (recipe["image_side"] // patch) ** 2
    patches, tokens, prompts = (MERGE**2, usual, 2 * usual), (1, 512, 16_384), (1, 16, 64)
    length = (1, 64, max(recipe["max_tokens"], usual * recipe["window"]))

    def shapes(*axes: tuple[int, int, int] | int) -> Range:
        least, common, most = (tuple(axis if isinstance(axis, int) else axis[at] for axis in axes) for at in range(3))
        return least, common, most

    return {
        "vision": {"patches": shapes(prompts, patches, 3 * PAIR * patch**2), "places": shapes(patches, 2)},
        "language": {
            "seen": shapes(tokens, described["dimensions"]),
            "ids": shapes(tokens),
            "positions": shapes(3, tokens),
            "grid": shapes(prompts, length),
            "cells": shapes(tokens),
            "lasts": shapes(prompts),
        },
    }
