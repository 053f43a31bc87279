"""Frames cut into the vision tower's patches, on the device where they lie."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

MERGE = 2
"""Patches are merged into tokens in squares of this side."""
PAIR = 2
"""A patch spans this many frames. A lone last frame is shown twice."""


@dataclass(frozen=True)
class Geometry:
    patch: int
    mean: tuple[float, float, float]
    deviation: tuple[float, float, float]

    def grid(self, frames: Tensor) -> tuple[int, int, int]:
        """How many patches there are in time, down and across."""
        count, height, width, _ = frames.shape
        if not count or not height or not width or height % (unit := self.patch * MERGE) or width % unit:
            raise ValueError(f"a picture's sides must be multiples of {self.patch * MERGE}, not {width}x{height}.")
        return -(-count // PAIR), height // self.patch, width // self.patch

    def cut(self, clips: list[Tensor], dtype: torch.dtype) -> Tensor:
        """(pairs, patches, values) for clips of one size. The patches of one token lie next to each other."""
        frames = torch.cat([part for clip in clips for part in (clip, clip[len(clip) - len(clip) % PAIR :])])
        pairs, down, across = self.grid(frames)
        blocks = frames.view(pairs, PAIR, down // MERGE, MERGE, self.patch, across // MERGE, MERGE, self.patch, 3)
        levels = blocks.permute(0, 2, 5, 3, 6, 8, 1, 4, 7).reshape(pairs, down * across, 3, -1)
        shift, scale = _normalising(self, frames.device)
        return torch.addcmul(shift, levels, scale).to(dtype).flatten(2)


GEOMETRIES = {
    "qwen2_vl": Geometry(14, (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "qwen3_vl": Geometry(16, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
}


@functools.lru_cache(256)
def places(down: int, across: int, device: torch.device) -> Tensor:
    """Each patch's row and column, in the order of `Geometry.cut`."""
    grid = torch.cartesian_prod(torch.arange(down), torch.arange(across))
    return grid.view(down // MERGE, MERGE, across // MERGE, MERGE, 2).transpose(1, 2).reshape(-1, 2).to(device)


@functools.cache
def _normalising(geometry: Geometry, device: torch.device) -> tuple[Tensor, Tensor]:
    mean, deviation = torch.tensor([geometry.mean, geometry.deviation], device=device)[..., None]
    return -mean / deviation, 1 / (255 * deviation)
