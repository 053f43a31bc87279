"""Where torch's models run, and what to do when that memory runs out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from reelseek_inference.arrays import Floats, Pixels
from reelseek_inference.prepared import WEIGHTS
from reelseek_inference.runtimes import has_gpu

DEVICE = torch.device("cuda" if has_gpu() else "cpu")
DTYPE = torch.bfloat16 if has_gpu() else torch.float32

type Frames = Pixels | torch.Tensor
"""(count, height, width, 3), RGB, wherever they lie."""


def load_weights(folder: Path) -> Any:
    """The transformers model in an export for torch."""
    import transformers

    transformers.logging.disable_progress_bar()
    return transformers.AutoModel.from_pretrained(folder / WEIGHTS, dtype=DTYPE).to(DEVICE)


def on_device(frames: Frames) -> torch.Tensor:
    return frames.to(DEVICE) if isinstance(frames, torch.Tensor) else torch.tensor(frames, device=DEVICE)


def halving[T](embed: Callable[[Sequence[T]], torch.Tensor], items: Sequence[T]) -> Floats:
    """`embed(items)`, in halves for as long as they do not fit in the GPU's memory."""
    try:
        with torch.inference_mode():
            return embed(items).float().cpu().numpy()
    except torch.OutOfMemoryError:
        if len(items) == 1:
            raise
    # Out here, since the exception holds the failed pass's tensors.
    middle = len(items) // 2
    return np.concatenate([halving(embed, items[:middle]), halving(embed, items[middle:])])
