"""A run of frames to vectors: repeats dropped, and the rest embedded one by one or in windows."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from reelseek_inference.arrays import Floats
from reelseek_inference.device import Frames

_THUMB = 28
_NOISE = 8.0  # levels of 255: no cell of two thumbnails of the same still picture differs by more


class DecodingError(Exception):
    """DALI could not give every frame that was asked for."""


def embed_footage(
    encoder: Any, frames: Frames | dict[str, Any], times_s: Sequence[float], window: int
) -> tuple[NDArray[np.int64], Floats]:
    """The first frame that each vector stands for, and the vectors. Each stands until the next one's first frame.

    A `window` of 0 makes one vector of every frame, repeats too. Frames that are still coded come as the arguments of
    `Decoder.decode`.
    """
    if isinstance(frames, dict):
        frames = _decoder().decode(**frames)
    pixels = frames if isinstance(frames, torch.Tensor) else torch.tensor(frames)
    if len(pixels) != len(times_s):
        raise ValueError(f"there are {len(pixels)} frames for {len(times_s)} times.")

    def chosen(numbers: list[int]) -> Frames:
        return pixels[numbers] if pixels.is_cuda else pixels[numbers].numpy()

    kept, window = (distinct(pixels), window) if window else (list(range(len(pixels))), len(pixels) + 1)
    if window == 1:
        return np.array(kept, np.int64), encoder.embed_images(chosen(kept))
    windows = [list(numbers) for _, numbers in itertools.groupby(kept, lambda number: number // window)]
    offsets_s = [[times_s[number] - times_s[numbers[0]] for number in numbers] for numbers in windows]
    vectors = encoder.embed_clips(list(map(chosen, windows)), offsets_s)
    return np.array([numbers[0] for numbers in windows], np.int64), vectors


def distinct(pixels: torch.Tensor) -> list[int]:
    """The frames that differ from the last one kept. Only thumbnails leave the GPU."""
    thumbs = torch.nn.functional.adaptive_avg_pool2d(pixels.movedim(3, 1).float(), _THUMB).cpu().numpy()
    kept = [0]
    for number in range(1, len(thumbs)):
        if np.abs(thumbs[number] - thumbs[kept[-1]]).max() > _NOISE:
            kept.append(number)
    return kept


@functools.cache
def _decoder() -> Any:
    from reelseek_inference.decoding import Decoder  # DALI is an extra

    return Decoder()
