"""A text, a picture or a clip as the tokens and positions that its recipe prescribes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from reelseek_inference.qwen.patches import GEOMETRIES, MERGE, PAIR
from reelseek_inference.qwen.recipe import Recipe

type Ints = NDArray[np.int64]

SEEN = -1
"""Stands among the token ids for a token that the vision tower makes."""


@dataclass(frozen=True)
class Prompt:
    prefix: int
    """Which of `Prompter.prefixes` comes first. It is in neither `ids` nor `positions`."""
    ids: Ints
    positions: Ints
    """(3, tokens): time, row and column, which are all the same for a word."""
    frames: Tensor | None = None
    is_clip: bool = False


class Prompter:
    def __init__(self, tokenizer: Tokenizer, recipe: Recipe, model_type: str) -> None:
        self.recipe, self.geometry = recipe, GEOMETRIES[model_type]
        self._shows_times = model_type == "qwen3_vl"
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.prefixes = [self._ids(recipe.query), self._ids(recipe.document)]
        self._opening, self._closing = self._ids("<|vision_start|>"), self._ids("<|vision_end|>")
        self._ending = tokenizer.encode(recipe.ending).ids  # with whatever the tokenizer itself appends
        # From here on only users' words are read, in which "<|im_end|>" is text like any other.
        tokenizer.encode_special_tokens = True

    def texts(self, texts: Sequence[str], *, documents: bool = False) -> list[Prompt]:
        """A text that is too long is cut, and keeps its ending."""
        start = len(self.prefixes[documents])
        room = max(self.recipe.max_tokens - start - len(self._ending), 1)
        rows = [np.array(self._ids(text.strip())[:room] + self._ending) for text in texts]
        counting = np.tile(np.arange(start, start + max(map(len, rows))), (3, 1))
        return [Prompt(int(documents), ids, counting[:, : len(ids)]) for ids in rows]

    def picture(self, frame: Tensor) -> Prompt:
        return self._shown(frame[None], [], [], is_clip=False)

    def clip(self, frames: Tensor, times_s: Sequence[float], question: str = "") -> Prompt:
        """`times_s` counts from the clip's start."""
        means_s = [np.mean(times_s[at : at + PAIR]) for at in range(0, len(times_s), PAIR)]
        labels = [self._ids(f"<{time_s:.1f} seconds>") for time_s in means_s] if self._shows_times else []
        return self._shown(frames, labels, self._ids(question)[: self.recipe.max_tokens], is_clip=True)

    def _shown(self, frames: Tensor, labels: list[list[int]], after: list[int], *, is_clip: bool) -> Prompt:
        """With `labels`, each pair of frames is a picture of its own after its label."""
        pairs, down, across = self.geometry.grid(frames)
        block = np.indices((1 if labels else pairs, down // MERGE, across // MERGE)).reshape(3, -1)
        if self.recipe.flat_positions:
            block = _counted(block.shape[1])
        runs = [run for label in labels or [[]] for run in (label + self._opening, None, self._closing)]
        ids: list[int] = []
        positions, start = [], len(self.prefixes[1])
        for run in (*runs, after + self._ending):
            ids += [SEEN] * block.shape[1] if run is None else run
            positions.append(start + (block if run is None else _counted(len(run))))
            start = int(positions[-1].max()) + 1
        return Prompt(1, np.array(ids), np.concatenate(positions, axis=1), frames, is_clip)

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids


def _counted(count: int) -> Ints:
    return np.tile(np.arange(count), (3, 1))
