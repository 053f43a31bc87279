"""SigLIP2: texts and pictures in one space."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from reelseek_inference.arrays import Floats, Pixels
from reelseek_inference.graph import Graph

TOKENS = 64


def token_ids(tokenizer: SentencePieceProcessor, texts: Sequence[str]) -> NDArray[np.int64]:
    # SigLIP2 was trained on lower-case text padded to 64 tokens; any other shape ranks badly.
    ids = np.full((len(texts), TOKENS), tokenizer.pad_id(), np.int64)
    for row, text in zip(ids, texts, strict=True):
        tokens = [*tokenizer.encode(text.lower())[: TOKENS - 1], tokenizer.eos_id()]
        row[: len(tokens)] = tokens
    return ids


class Siglip:
    """Each tower is loaded when first used, so a text search never pays for the picture tower."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @cached_property
    def _text(self) -> tuple[SentencePieceProcessor, Floats, Graph]:
        tokenizer = SentencePieceProcessor(str(self._folder / "tokenizer.model"))
        return tokenizer, np.load(self._folder / "tokens.npy", mmap_mode="r"), Graph(self._folder / "text.xml")

    @cached_property
    def _vision(self) -> Graph:
        return Graph(self._folder / "vision.xml", bulk=True)

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        tokenizer, table, graph = self._text
        return graph.run(np.asarray(table[token_ids(tokenizer, texts)], np.float32))

    embed_passages = embed_texts

    def embed_images(self, images: Pixels) -> Floats:
        """`images` is (count, side, side, 3), RGB."""
        return self._vision.run_rows(images)
