"""A video's frames on a grid of times, to vectors. The engine decodes them where it can."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from reelseek.engine.footage import FootageEngine
from reelseek.errors import InputError
from reelseek.media import grid
from reelseek.media.ahead import read_ahead
from reelseek.media.chunks import on_grid
from reelseek.types import MAX_SEGMENT_S, Coded, Encoder, Floats, Media, Pixels


@dataclass(frozen=True)
class OnGrid:
    engine: FootageEngine
    encoder: Encoder
    interval_s: float
    exact: bool

    def embed(self, path: Path, media: Media, reached: Callable[[float], None]) -> tuple[list[Floats], list[float]]:
        """The vectors, and the edges of the times that they stand for."""
        codecs = self.engine.decodes(self.encoder.model)
        try:
            return self._embed(self.footage(path, media, codecs), media, reached)
        except InputError:
            if not codecs:
                raise
        return self._embed(self.footage(path, media, ()), media, reached)

    def footage(
        self, path: Path, media: Media, codecs: Collection[str]
    ) -> Iterator[tuple[Pixels | Coded, list[float]]]:
        size = self.encoder.fit(media.width or 1, media.height or 1)
        return on_grid(path, media, size, self.interval_s, exact=self.exact, codecs=codecs)

    def _embed(
        self, footage: Iterator[tuple[Pixels | Coded, list[float]]], media: Media, reached: Callable[[float], None]
    ) -> tuple[list[Floats], list[float]]:
        window = max(min(self.encoder.window, int(MAX_SEGMENT_S // self.interval_s)), 1)
        vectors: list[Floats] = []
        firsts: list[int] = []
        all_times_s: list[float] = []
        with read_ahead(footage, depth=2) as ready:
            for frames, times_s in ready:
                numbers, found = self.engine.embed_footage(self.encoder.model, frames, times_s, window)
                firsts += (len(all_times_s) + numbers).tolist()
                vectors.extend(found)
                all_times_s += times_s
                reached(times_s[-1])
        edges_s = grid.edges(all_times_s, duration_s=media.duration_s, interval_s=self.interval_s)
        return vectors, [*(edges_s[first] for first in firsts), edges_s[-1]]
