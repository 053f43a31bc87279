"""What is seen: chosen frames, embedded, and grouped into segments."""

import itertools
import math
from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from reelseek.channels.footage import OnGrid
from reelseek.channels.protocol import Reached, Source
from reelseek.engine.footage import FootageEngine
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError, ModelError
from reelseek.media.ahead import read_ahead
from reelseek.media.looks import looks
from reelseek.media.sampling import samples
from reelseek.types import MAX_SEGMENT_S, Encoder, Floats, Media, Segment

_BATCH = 8
_NEAREST_CAPTIONS = 24
_SHORTEST_SEGMENT_S = 15.0


class Visual:
    name = "visual"

    def __init__(self, engine: Engine, interval_s: float, exact: bool = False) -> None:
        self._engine, self._interval_s, self._exact = engine, interval_s, exact
        self.recipe = f"visual-1:{interval_s}{':exact' if exact else ''}"

    def applies(self, media: Media) -> bool:
        return media.width is not None

    def embed(self, source: Source, encoder: Encoder, captions: Floats, reached: Reached) -> list[Segment]:
        engine, must = cast(FootageEngine, self._engine), self._exact or encoder.window > 1
        if issubclass(type(engine), FootageEngine) and (must or engine.decodes(encoder.model)):
            on_grid = OnGrid(engine, encoder, self._interval_s, self._exact)
            vectors, edges_s = on_grid.embed(source.paths[0], source.media, reached)
        elif must:
            raise ModelError(f"this engine cannot run {encoder.model} on frames at set times.")
        else:
            vectors, edges_s = self._by_content(source, encoder, reached)
        if not vectors:
            raise InputError("none of its pictures can be decoded.")
        return list(segments(np.stack(vectors), np.array(edges_s), captions))

    def _by_content(self, source: Source, encoder: Encoder, reached: Reached) -> tuple[list[Floats], list[float]]:
        """On a CPU a vector costs more than a decoded frame, so many frames are looked at to choose the few."""
        size = encoder.fit(source.media.width or 1, source.media.height or 1)
        seen = looks(source.paths[0], size=size, max_gap_s=self._interval_s)
        chosen = samples(seen, duration_s=source.media.duration_s, interval_s=self._interval_s)
        vectors: list[Floats] = []
        edges_s = [0.0]
        with read_ahead(chosen, depth=4 * _BATCH) as ready:
            while batch := list(itertools.islice(ready, _BATCH)):
                pictures = [sample.pixels for sample in batch if sample.pixels is not None]
                fresh = iter(self._engine.embed_images(encoder.model, np.stack(pictures)) if pictures else ())
                for sample in batch:
                    if sample.pixels is None:
                        edges_s[-1] = sample.end_s
                    else:
                        vectors.append(next(fresh))
                        edges_s.append(sample.end_s)
                reached(edges_s[-1])
        return vectors, edges_s


def segments(vectors: Floats, edges_s: NDArray[np.float64], captions: Floats) -> Iterator[Segment]:
    """Cut where neighbouring frames differ most. A still picture that outlasts a segment is shared by several."""
    parts = [max(1, math.ceil(length_s / MAX_SEGMENT_S)) for length_s in np.diff(edges_s)]
    starts_s = (
        np.linspace(*ends, n, endpoint=False) for ends, n in zip(itertools.pairwise(edges_s), parts, strict=True)
    )
    vectors, edges_s = np.repeat(vectors, parts, axis=0), np.concatenate([*starts_s, edges_s[-1:]])
    alike = np.vecdot(vectors[:-1], vectors[1:])
    first = 0
    while first < len(vectors):
        earliest, beyond = np.searchsorted(edges_s, edges_s[first] + [_SHORTEST_SEGMENT_S, MAX_SEGMENT_S], "right")
        last = max(int(beyond) - 1, first + 1)
        if earliest < last < len(vectors):
            last = int(earliest + alike[earliest - 1 : last].argmin())
        # einsum, since BLAS would wake threads that then spin against the encoder's.
        matches = np.sort(np.einsum("fd,cd->fc", vectors[first:last], captions))[:, -_NEAREST_CAPTIONS:]
        yield Segment(vectors[first:last].astype(np.float16), edges_s[first : last + 1], matches.mean(1))
        first = last
