"""What is seen: chosen frames, embedded, and grouped into segments."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from reelseek import places
from reelseek.channels.footage import OnGrid
from reelseek.channels.protocol import Reached, Source
from reelseek.channels.segments import segments
from reelseek.engine.footage import FootageEngine
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError, ModelError
from reelseek.media.ahead import read_ahead
from reelseek.media.chunks import even_frames
from reelseek.media.looks import Sight, looks, sights
from reelseek.media.sampling import samples
from reelseek.types import Encoder, Floats, Media, Medium, Part, Segment

_BATCH = 8
# A still picture is stored again for each segment that it lasts. Timestamps can claim any length, so the file's size
# sets a bound: an hour, and what the barest video takes for each further segment.
_FREE_REPEATS = 120
_BYTES_A_REPEAT = 500

type Watcher = Callable[[Source, Iterator[Sight]], Iterator[Sight]]
"""Passes a video's frames on, and so sees them without decoding it again."""


class Visual:
    name = "visual"
    medium: Medium = "visual"
    reads: frozenset[Part] = frozenset({"picture"})

    def __init__(self, engine: Engine, interval_s: float, *, exact: bool = False, video_frames: int = 0) -> None:
        """With `video_frames`, that many even frames make one vector for the whole video."""
        self._engine, self._interval_s, self._exact = engine, interval_s, exact
        self._video_frames = video_frames
        self.watcher: Watcher = lambda source, seen: seen
        choice = f"whole:{video_frames}" if video_frames else f"{interval_s}{':exact' if exact else ''}"
        self.recipe = f"visual-1:{choice}"
        self.settings: Mapping[str, Any] = {
            "frame_interval_s": interval_s,
            "exact_frames": exact,
            "video_frames": video_frames,
        }

    def applies(self, media: Media) -> bool:
        return media.width is not None

    def embed(self, source: Source, encoder: Encoder, captions: Floats, reached: Reached) -> list[Segment]:
        engine, must = cast(FootageEngine, self._engine), self._exact or self._video_frames or encoder.window > 1
        if issubclass(type(engine), FootageEngine) and (must or engine.decodes(encoder.model)):
            vectors, edges_s = self._on_grid(source, engine, encoder, reached)
        elif must:
            raise ModelError(f"this engine cannot run {encoder.model} on frames at set times.")
        else:
            vectors, edges_s = self._by_content(source, encoder, reached)
        if not vectors:
            raise InputError("none of its pictures can be decoded.")
        most_repeats = _FREE_REPEATS + places.status(source.paths[0])[0] // _BYTES_A_REPEAT
        return list(segments(np.stack(vectors), np.array(edges_s), captions, most_repeats=most_repeats))

    def _on_grid(
        self, source: Source, engine: FootageEngine, encoder: Encoder, reached: Reached
    ) -> tuple[list[Floats], list[float]]:
        path, media = source.paths[0], source.media
        if not self._video_frames:
            return OnGrid(engine, encoder, self._interval_s, self._exact).embed(path, media, reached)
        frames, times_s = even_frames(path, media, encoder.fit(media.width or 1, media.height or 1), self._video_frames)
        if encoder.window > 1:
            _, vectors = engine.embed_footage(encoder.model, frames, times_s, 0)
        else:
            vectors = self._engine.embed_images(encoder.model, frames)
        return [vectors.mean(0) / np.linalg.norm(vectors.mean(0))], [0, media.duration_s]

    def _by_content(self, source: Source, encoder: Encoder, reached: Reached) -> tuple[list[Floats], list[float]]:
        """On a CPU a vector costs more than a decoded frame, so many frames are looked at to choose the few."""
        size = encoder.fit(source.media.width or 1, source.media.height or 1)
        seen = looks(self.watcher(source, sights(source.paths[0], max_gap_s=self._interval_s)), size=size)
        chosen = samples(seen, duration_s=source.media.duration_s, interval_s=self._interval_s)
        vectors: list[Floats] = []
        edges_s = [0.0]
        with read_ahead(chosen, depth=4 * _BATCH) as ready:
            for batch in itertools.batched(ready, _BATCH):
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
