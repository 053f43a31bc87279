"""InfoNCE: each video against its own text, the batch's other texts, and one hard negative each."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed
from torch.distributed.nn.functional import all_gather
from torch.nn.functional import cross_entropy

from reelseek.types import Encoder
from reelseek_export.pairs import Pair
from reelseek_inference.qwen.prompts import Prompter
from reelseek_inference.qwen.stock import Stock


def info_nce(videos: Tensor, texts: Tensor, names: Tensor, temperature: float, *, both_ways: bool) -> Tensor:
    """`texts` is (batch, 2, width): the right one and the hard negative. `names` is (batch, 3): numbers that tell
    videos, right texts and negatives apart, with 0 for no negative. What is right for a video is no negative of it."""
    own, (video, right, wrong) = torch.arange(len(videos), device=videos.device), names.unbind(1)
    scores = videos @ texts.transpose(0, 1).flatten(0, 1).T / temperature
    candidates = torch.cat([right, wrong])
    also_right = (video[:, None] == video).float() @ (right[:, None] == candidates).float() > 0
    left_out = (also_right | (candidates == 0)).index_put((own, own), torch.tensor(False, device=own.device))
    scores = scores.masked_fill(left_out, -torch.inf)
    loss = cross_entropy(scores, own)
    return (loss + cross_entropy(scores[:, : len(own)].T, own)) / 2 if both_ways else loss


@dataclass(frozen=True)
class Objective:
    prompter: Prompter
    encoder: Encoder
    frames: int
    temperature: float
    both_ways: bool

    def collate(self, pairs: Sequence[Pair]) -> dict[str, Any]:
        shown = [pair.clip.frames(self.encoder, self.frames) for pair in pairs]
        parts = [(str(pair.clip.path) + pair.question, pair.text, pair.negative) for pair in pairs]
        return {
            "frames": [torch.from_numpy(pixels) for pixels, _ in shown],
            "times_s": [times_s for _, times_s in shown],
            "questions": [pair.question for pair in pairs],
            "texts": [text for pair in pairs for text in (pair.text, pair.negative)],
            "names": torch.tensor([[zlib.crc32(part.encode(errors="replace")) for part in row] for row in parts]),
        }

    def loss(self, model: Any, plain: Any, batch: dict[str, Any]) -> Tensor:
        """`model` is `plain` as the trainer wraps it. Every process's batch counts as negatives."""
        clips = list(map(self.prompter.clip, batch["frames"], batch["times_s"], batch["questions"], strict=False))
        videos, texts = (
            Stock(model, self.prompter).run(Stock(plain, self.prompter).inputs(prompts))
            for prompts in (clips, self.prompter.texts(batch["texts"]))
        )
        parts = videos, torch.unflatten(texts, 0, (-1, 2)), batch["names"]
        if distributed.is_initialized():
            parts = tuple(torch.cat(all_gather(part.contiguous())) for part in parts)  # type: ignore[no-untyped-call,assignment]
        return info_nce(*parts, self.temperature, both_ways=self.both_ways)
