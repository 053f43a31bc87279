"""The forward pass as transformers runs it: how Qwen3-VL is run, and what Qwen2-VL's own pass is checked against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from reelseek_inference.qwen.prompts import SEEN, Prompt, Prompter

_NAMES = {False: ("pixel_values", "image_grid_thw"), True: ("pixel_values_videos", "video_grid_thw")}


@dataclass(frozen=True)
class Stock:
    model: Any
    prompter: Prompter

    def __call__(self, prompts: Sequence[Prompt]) -> Tensor:
        return self.run(self.inputs(prompts))

    def inputs(self, prompts: Sequence[Prompt]) -> dict[str, Tensor]:
        """What transformers' processor gives. Positions are left to the model, unless the recipe has its own."""
        config, geometry = self.model.config, self.prompter.geometry
        rows = [
            np.append(
                self.prompter.prefixes[prompt.prefix],
                np.where(
                    prompt.ids == SEEN, config.video_token_id if prompt.is_clip else config.image_token_id, prompt.ids
                ),
            )
            for prompt in prompts
        ]
        ids = pad_sequence([torch.from_numpy(row) for row in rows], batch_first=True)
        order = torch.arange(ids.shape[1])
        inputs = {
            "input_ids": ids,
            "attention_mask": (order < torch.tensor([len(row) for row in rows])[:, None]).long(),
            "mm_token_type_ids": (ids == config.image_token_id) + 2 * (ids == config.video_token_id),
        }
        if self.prompter.recipe.flat_positions:
            inputs["position_ids"] = order.expand(3, len(rows), -1)
        for is_clip, (values, grids) in _NAMES.items():
            if clips := [p.frames for p in prompts if p.frames is not None and p.is_clip == is_clip]:
                inputs[values] = torch.cat([geometry.cut([clip], self.model.dtype).flatten(0, 1) for clip in clips])
                inputs[grids] = torch.tensor([geometry.grid(clip) for clip in clips])
        return {name: tensor.to(self.model.device) for name, tensor in inputs.items()}

    def run(self, inputs: dict[str, Tensor]) -> Tensor:
        states = self.model(**inputs, use_cache=False).last_hidden_state
        rows = torch.arange(len(states), device=states.device)
        return normalize(states[rows, inputs["attention_mask"].sum(1) - 1].float())
