"""Choosing, by content and within a budget, the frames that are worth a vector."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from reelseek.media.looks import Look
from reelseek.types import Floats, Pixels, Span

_WINDOW_S = 40.0
_THUMB = 28
_FULL_WEIGHT_S = 3.0
_NOISE = 8.0  # levels of 255: no cell of two thumbnails of the same still picture differs by more


@dataclass(frozen=True)
class Sample(Span):
    """A stretch of video and the frame that stands for it."""

    pixels: Pixels | None
    """None when the picture is still that of the sample before."""


def samples(looks: Iterable[Look], *, duration_s: float, interval_s: float) -> Iterator[Sample]:
    """Cover the video with stretches that each look alike: on average, at most one in `interval_s`."""
    start_s, shown = 0.0, None
    held: list[tuple[Look, Floats]] = []

    def settle(end_s: float, *, final: bool) -> Iterator[Sample]:
        nonlocal start_s, shown, held
        thumbs = np.stack([thumb for _, thumb in held])
        times_s = [look.time_s for look, _ in held]
        # Up to half a second before a look, since the picture changed at some time after the look before.
        edges_s = [start_s, *(max((a + b) / 2, b - 0.5) for a, b in itertools.pairwise(times_s)), end_s]
        runs = alike_runs(thumbs, np.diff(edges_s), budget=max(2, math.ceil((end_s - start_s) / interval_s)))
        # The last run may go on into the next window, so it waits, unless it would keep much in memory.
        if not final and end_s - edges_s[runs[-1].start] < _WINDOW_S / 4:
            runs.pop()
        for run in runs:
            best = run.start + int(np.square(thumbs[run] - thumbs[run].mean(0)).sum(1).argmin())
            same = shown is not None and _same(shown, thumbs[best])
            shown = shown if same else thumbs[best]
            yield Sample(edges_s[run.start], edges_s[run.stop], None if same else held[best][0].pixels)
        start_s, held = edges_s[runs[-1].stop], held[runs[-1].stop :]

    for look in looks:
        if look.time_s >= duration_s and held:
            break
        if held and look.time_s - start_s >= _WINDOW_S:
            yield from settle(look.time_s, final=False)
        held.append((look, _thumbnail(look.pixels)))
    if held:
        yield from settle(max(duration_s, start_s), final=True)


def alike_runs(thumbs: Floats, lengths_s: Iterable[float], *, budget: int) -> list[slice]:
    """Join neighbours, least loss first (Ward's method), down to `budget` runs and on while they are the same."""
    starts, means = list(range(len(thumbs))), list(thumbs)
    weights = [max(float(length_s), 1e-3) for length_s in lengths_s]

    def loss(at: int) -> float:
        if _same(means[at], means[at + 1]):
            return 0.0
        # The cap keeps the slow drift of a long shot from outweighing a short one.
        a, b = min(weights[at], _FULL_WEIGHT_S), min(weights[at + 1], _FULL_WEIGHT_S)
        return float(np.square(means[at] - means[at + 1]).sum()) * a * b / (a + b)

    losses = [loss(at) for at in range(len(starts) - 1)]
    while losses and (len(starts) > budget or min(losses) == 0):
        at = losses.index(min(losses))
        mean, weight = means.pop(at + 1), weights.pop(at + 1)
        means[at] = (means[at] * weights[at] + mean * weight) / (weights[at] + weight)
        weights[at] += weight
        del starts[at + 1], losses[at]
        for near in range(max(at - 1, 0), min(at + 1, len(losses))):
            losses[near] = loss(near)
    return [slice(*ends) for ends in zip(starts, [*starts[1:], len(thumbs)], strict=True)]


def _thumbnail(pixels: Pixels) -> Floats:
    return np.asarray(Image.fromarray(pixels).resize((_THUMB, _THUMB), Image.Resampling.BOX), np.float32).ravel()


def _same(a: Floats, b: Floats) -> bool:
    return bool(np.abs(a - b).max() <= _NOISE)
