"""A mean-pooled sentence encoder, as sentence-transformers publishes them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from reelseek_inference.arrays import Floats
from reelseek_inference.graph import Graph

TOKENS = 128


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(TOKENS)
        self._tokenizer.no_padding()
        self._folder = folder

    @cached_property
    def _graph(self) -> Graph:
        return Graph(self._folder / "text.xml")

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        # Broadcast captions come in capitals, which a cased model reads as other words.
        rows = [self._tokenizer.encode(text.lower()).ids for text in texts]
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(rows)
        return self._graph.run(ids, mask.astype(np.int64))

    embed_passages = embed_texts
