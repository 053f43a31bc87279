"""The embedder, and loading it for each runtime."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer

from reelseek_inference.arrays import Floats
from reelseek_inference.device import DEVICE, Frames, halving, load_weights, on_device
from reelseek_inference.qwen.exported import EngineTower, OnnxTower
from reelseek_inference.qwen.packing import Packed, Tower
from reelseek_inference.qwen.prompts import Prompt, Prompter
from reelseek_inference.qwen.recipe import Recipe
from reelseek_inference.qwen.stock import Stock
from reelseek_inference.qwen.tuned import Tuned

PROMPTING = "prompting.json"


@dataclass(frozen=True)
class Embedder:
    prompter: Prompter
    forward: Callable[[Sequence[Prompt]], torch.Tensor]

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return self.embed(self.prompter.texts(texts))

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        return self.embed(self.prompter.texts(texts, documents=True))

    def embed_images(self, images: Frames) -> Floats:
        return self.embed([self.prompter.picture(image) for image in on_device(images)])

    def embed_clips(self, clips: Sequence[Frames], times_s: Sequence[Sequence[float]]) -> Floats:
        """One vector for each clip, whose frames are shown at `times_s` from its start."""
        return self.embed([self.prompter.clip(on_device(clip), at) for clip, at in zip(clips, times_s, strict=True)])

    def embed(self, prompts: Sequence[Prompt]) -> Floats:
        """Prompts of very different lengths take a pass each, since attention pads to the longest."""
        kinds = np.array([(len(prompt.ids) >> 6).bit_length() for prompt in prompts])
        groups = [np.flatnonzero(kinds == kind).tolist() for kind in set(kinds.tolist())]
        vectors = np.concatenate([halving(self.forward, [prompts[at] for at in group]) for group in groups])
        if not np.isfinite(vectors).all():
            raise ArithmeticError("the encoder gave values that are not numbers. Its weights may be damaged.")
        return vectors[np.concatenate(groups).argsort()]


def read_prompter(folder: Path) -> Prompter:
    described = json.loads((folder / PROMPTING).read_bytes())
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return Prompter(tokenizer, Recipe(**described["recipe"]), described["model_type"])


def on_torch(forward: type[Tuned | Stock], folder: Path) -> Embedder:
    prompter = read_prompter(folder)
    return Embedder(prompter, forward(load_weights(folder), prompter))


def on_graphs(tower: Callable[[Path], Tower], folder: Path) -> Embedder:
    prompter, width = read_prompter(folder), json.loads((folder / PROMPTING).read_bytes())["dimensions"]
    nothing_seen = torch.zeros(1, width, device=DEVICE)
    return Embedder(prompter, Packed(prompter, tower(folder / "vision"), tower(folder / "language"), nothing_seen))


tuned, stock = partial(on_torch, Tuned), partial(on_torch, Stock)
onnx, tensorrt = partial(on_graphs, OnnxTower), partial(on_graphs, EngineTower)
