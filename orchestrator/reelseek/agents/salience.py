"""MAGNET's Salient Frame Selector: frames that differ from their neighbours, and are spread in time."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reelseek.store.catalog.contents import Frame

_CANDIDATES = 75
GAMMA = 1.0
"""The paper's 20 picks nearly evenly, whatever is shown. benchmarks/salience.py compares them."""


def salient(frames: Sequence[Frame], count: int, gamma: float = GAMMA) -> list[Frame]:
    """`count` of the frames shown at even times. They follow one another, and their vectors are the library's."""
    if not frames:
        return []
    times_s = np.linspace(frames[0].start_s, frames[-1].end_s, 2 * _CANDIDATES + 1)[1::2]
    shown = np.searchsorted([frame.start_s for frame in frames], times_s, "right") - 1
    candidates = [frames[at] for at in dict.fromkeys(shown.tolist())]
    vectors = np.array([frame.vector for frame in candidates], np.float32)
    middles_s = np.array([(frame.start_s + frame.end_s) / 2 for frame in candidates])
    return [candidates[at] for at in cheapest_path(costs(vectors, middles_s, gamma), count)]


def costs(vectors: NDArray[np.float32], times_s: NDArray[np.float64], gamma: float) -> NDArray[np.float64]:
    """Of choosing two frames one after the other."""
    apart = np.abs(times_s[:, None] - times_s) / (np.ptp(times_s) or 1)
    return np.asarray(np.einsum("ad,bd->ab", vectors, vectors) + gamma * (1 / (np.sin(np.pi / 2 * apart) + 1) - 1))


def cheapest_path(cost: NDArray[np.float64], count: int) -> list[int]:
    """The `count` rising indexes whose consecutive pairs cost least in all."""
    onward = np.where(np.triu(np.ones(cost.shape, np.bool_), 1), cost, np.inf)
    totals, befores = np.zeros(len(cost)), []
    for _ in range(min(count, len(cost)) - 1):
        through = totals[:, None] + onward
        totals = through.min(0)
        befores.append(through.argmin(0))
    path = [int(totals.argmin())]
    for before in reversed(befores):
        path.append(int(before[path[-1]]))
    return path[::-1]
