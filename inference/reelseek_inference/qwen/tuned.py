"""The fast forward pass: on a GPU, compiled layers, and for queries a CUDA graph for each size of batch."""

import threading
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from reelseek_inference.device import DEVICE
from reelseek_inference.qwen.packing import Packed, Shape, pack
from reelseek_inference.qwen.prompts import Prompt, Prompter
from reelseek_inference.qwen.towers import LanguageTower, VisionTower

# Beyond these the GPU takes longer over a pass than Python takes to launch it, and a graph gains nothing.
_MOST_TOKENS = 4096
_LONGEST = 128


def towers(stock: Any, prompter: Prompter) -> Packed:
    """Uses up `stock`, a Qwen2VLModel."""
    stock.requires_grad_(False)
    vision, language = VisionTower(stock.visual), LanguageTower(stock.language_model, prompter.prefixes)
    return Packed(prompter, vision.eval(), language.eval(), torch.zeros_like(language.embedding.weight[:1]))


def bucket(shape: Shape) -> Shape:
    """The next of a few shapes, with under an eighth more tokens where the tokens set the time."""
    step = max(16, 1 << max(shape.tokens.bit_length() - 4, 0))
    prompts, length = (1 << (size - 1).bit_length() for size in (shape.prompts, max(shape.length, 64)))
    return Shape(-(-shape.tokens // step) * step, prompts, length)


class Tuned:
    def __init__(self, stock: Any, prompter: Prompter) -> None:
        self._packed = towers(stock, prompter)
        self._graphs: dict[Shape, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        self._lock = threading.Lock()  # graphs share their memory, and passes side by side gain nothing
        if DEVICE.type == "cuda":
            self._pool = torch.cuda.graph_pool_handle()
            for tower in (self._packed.vision, self._packed.language):
                assert isinstance(tower, VisionTower | LanguageTower)
                for layer in tower.layers:  # they share one compilation, which takes seconds and not minutes
                    layer.compile(dynamic=True)
            self._warm_up()

    def __call__(self, prompts: Sequence[Prompt]) -> Tensor:
        prefixes = self._packed.prompter.prefixes
        shape = bucket(Shape.of(prompts, prefixes))
        small = shape.tokens <= _MOST_TOKENS and shape.length <= _LONGEST
        with self._lock:
            if DEVICE.type != "cuda" or not small or any(prompt.frames is not None for prompt in prompts):
                return self._packed(prompts)
            graph, packed, vectors = self._graphs.get(shape) or self._graphs.setdefault(shape, self._capture(shape))
            packed.copy_(pack(prompts, prefixes, shape), non_blocking=True)
            graph.replay()
            return vectors[: len(prompts)].cpu()

    def _capture(self, shape: Shape) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, packed = torch.cuda.CUDAGraph(), torch.zeros(sum(shape.sizes), dtype=torch.int64, device=DEVICE)
        arguments = (self._packed.nothing_seen, *shape.unpack(packed))
        self._packed.language(*arguments)  # kernels are chosen on a first pass, which cannot be captured
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            vectors = self._packed.language(*arguments)
        return graph, packed, vectors

    @torch.inference_mode()
    def _warm_up(self) -> None:
        """Compile now, and not under a search's deadline. Large shapes go first, since kernels are tuned to those."""
        prompter = self._packed.prompter
        side = prompter.recipe.image_side
        frames = torch.zeros(40, side, side, 3, dtype=torch.uint8, device=DEVICE)
        self([prompter.picture(frame) for frame in frames[:21]])
        self([prompter.clip(frames, range(len(frames)))])
        self([prompter.picture(frames[0])])
        for count in (64, 32, 16, 8, 4, 2, 1):
            self(prompter.texts(["a few words, as in a query"] * count))
