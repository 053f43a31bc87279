"""Checking that an export still gives the original's answers."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from reelseek_export.checkpoint import ExportError
from reelseek_inference.arrays import Floats, Pixels
from reelseek_inference.graph import PLAIN

MIN_COSINE = 0.99
PROBES = [
    "a heron wades through reeds at dawn",
    "¿dónde está la estación de tren?",
    "今天的天气很好",
    "a very long sentence, " * 60,
]


def probe_images(side: int) -> Pixels:
    fractal = Image.effect_mandelbrot((side, side), (-2, -1.5, 1, 1.5), 40)
    bands = [fractal, Image.linear_gradient("L").resize((side, side)), Image.radial_gradient("L").resize((side, side))]
    return np.stack([np.asarray(Image.merge("RGB", order)) for order in (bands, bands[::-1])])


def probe_sound(length_s: int, rate: int) -> Floats:
    """A pulsing sweep over a hiss."""
    clock = np.arange(length_s * rate) / rate
    hiss = np.random.default_rng(0).normal(0, 0.003, len(clock))
    sound: Floats = (0.3 * np.sin(600 * clock**2) * np.sin(9 * clock) + hiss).astype(np.float32)
    return sound


def check_graph(part: str, graph: Path, run: Callable[[], Floats], theirs: Floats | torch.Tensor) -> None:
    """`run` loads the graph anew. Deeper models lose more to int8 activations, and then go without."""
    try:
        check_parity(part, run(), theirs)
    except ExportError:
        graph.with_suffix(PLAIN).touch()
        check_parity(part, run(), theirs)


def check_parity(part: str, ours: Floats, theirs: Floats | torch.Tensor) -> None:
    """Refuse an export in which any row strays from the original's."""
    a, b = (torch.tensor(np.asarray(rows)).flatten(1).double() for rows in (ours, theirs))
    cosine = float(torch.cosine_similarity(a, b).min())
    if not cosine >= MIN_COSINE:
        raise ExportError(f"the exported {part} differs from the original: cosine {cosine:.4f}, below {MIN_COSINE}.")
