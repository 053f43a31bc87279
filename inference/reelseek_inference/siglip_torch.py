"""SigLIP2 on transformers, for a GPU."""

from collections.abc import Sequence
from pathlib import Path

import torch
from sentencepiece import SentencePieceProcessor
from torch.nn.functional import normalize

from reelseek_inference.arrays import Floats
from reelseek_inference.device import DEVICE, DTYPE, Frames, halving, load_weights, on_device
from reelseek_inference.siglip import token_ids


class TorchSiglip:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = SentencePieceProcessor(str(folder / "tokenizer.model"))
        self._model = load_weights(folder)
        self.embed_texts(["ready"])  # the first pass loads kernels, which no search should wait for

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        def embed(batch: Sequence[str]) -> torch.Tensor:
            ids = torch.from_numpy(token_ids(self._tokenizer, batch)).to(DEVICE)
            return normalize(self._model.text_model(ids).pooler_output.float())

        return halving(embed, texts)

    embed_passages = embed_texts

    def embed_images(self, images: Frames) -> Floats:
        def embed(batch: Sequence[torch.Tensor]) -> torch.Tensor:
            levels = torch.stack(list(batch)).movedim(3, 1) / 127.5 - 1
            return normalize(self._model.vision_model(levels.to(DTYPE)).pooler_output.float())

        return halving(embed, list(on_device(images)))
