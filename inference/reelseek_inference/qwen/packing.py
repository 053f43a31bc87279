"""Prompts laid end to end, and one pass of the towers over them, whatever runs the towers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reelseek_inference.device import DEVICE
from reelseek_inference.qwen.patches import places
from reelseek_inference.qwen.prompts import SEEN, Prompt, Prompter

type Tower = Callable[..., Tensor]


class Batch(NamedTuple):
    ids: Tensor
    """(tokens). A negative id, -1 - n, stands for row n of what the vision tower made."""
    positions: Tensor
    """(3, tokens)"""
    grid: Tensor
    """(prompts, length): each prompt's tokens, counted through all the prefixes and then through `ids`."""
    cells: Tensor
    """(tokens): where each token is in the flattened grid."""
    lasts: Tensor
    """(prompts): each prompt's last token. It is found by length, since it may be the padding token too."""


class Shape(NamedTuple):
    tokens: int
    prompts: int
    length: int

    @classmethod
    def of(cls, prompts: Sequence[Prompt], prefixes: Sequence[Sequence[int]]) -> "Shape":
        length = max(len(prefixes[prompt.prefix]) + len(prompt.ids) for prompt in prompts)
        return cls(sum(len(prompt.ids) for prompt in prompts), len(prompts), length)

    @property
    def sizes(self) -> list[int]:
        return [self.tokens, 3 * self.tokens, self.prompts * self.length, self.tokens, self.prompts]

    def unpack(self, packed: Tensor) -> Batch:
        ids, positions, grid, cells, lasts = torch.split(packed, self.sizes)
        return Batch(ids, positions.view(3, -1), grid.view(self.prompts, -1), cells, lasts)


def pack(prompts: Sequence[Prompt], prefixes: Sequence[Sequence[int]], shape: Shape) -> Tensor:
    """A `Batch` in one tensor, for one copy to the GPU. A larger `shape` is filled with what no prompt reads."""
    packed = torch.from_numpy(np.zeros(sum(shape.sizes), np.int64))
    ids, positions, grid, cells, lasts = (part.numpy() for part in shape.unpack(packed))
    bounds = np.cumsum([0, *map(len, prefixes)])
    kinds, counts = np.array([(prompt.prefix, len(prompt.ids)) for prompt in prompts]).T
    ends, skipped = counts.cumsum(), np.diff(bounds)[kinds]
    tokens, rows = np.arange(ends[-1]), np.arange(len(prompts))

    ids[tokens] = np.concatenate([prompt.ids for prompt in prompts])
    ids[ids == SEEN] = -1 - np.arange(np.count_nonzero(ids == SEEN))
    positions[:, : ends[-1]] = np.concatenate([prompt.positions for prompt in prompts], axis=1)
    cells[tokens] = tokens + np.repeat(rows * shape.length + skipped - (ends - counts), counts)
    grid[rows] = np.minimum(bounds[kinds, None] + np.arange(shape.length), bounds[-1])
    grid.reshape(-1)[cells[tokens]] = bounds[-1] + tokens
    lasts[rows] = ends - 1
    return packed


@dataclass(frozen=True)
class Packed:
    prompter: Prompter
    vision: Tower
    language: Tower
    nothing_seen: Tensor
    """One row of the vision tower's width and type, which stands in when there is no picture."""

    def __call__(self, prompts: Sequence[Prompt]) -> Tensor:
        geometry, prefixes = self.prompter.geometry, self.prompter.prefixes
        shape = Shape.of(prompts, prefixes)
        batch = shape.unpack(pack(prompts, prefixes, shape).to(DEVICE))
        clips = (prompt.frames for prompt in prompts if prompt.frames is not None)
        seen = [
            self.vision(geometry.cut(list(alike), self.nothing_seen.dtype), places(*size, DEVICE))
            for size, alike in itertools.groupby(clips, lambda clip: geometry.grid(clip)[1:])
        ]
        return self.language(torch.cat([*seen, self.nothing_seen]), *batch)
