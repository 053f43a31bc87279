"""What is written in the picture."""

from collections.abc import Iterator
from pathlib import Path

from reelseek.channels.layout import timed
from reelseek.channels.protocol import NO_SETTINGS, Reached, Source
from reelseek.channels.reading import GLANCE_S, Reader
from reelseek.engine.protocol import Engine
from reelseek.errors import ModelError
from reelseek.media import grid
from reelseek.media.ahead import read_ahead
from reelseek.media.looks import Sight, sights
from reelseek.types import Medium, Part, Text


class Screen:
    name = "screen"
    medium: Medium = "text"
    doubt = 2.0  # a logo or a stray word lies near every query on its topic
    recipe = "screen-1"
    settings = NO_SETTINGS
    reads: frozenset[Part] = frozenset({"picture"})

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._blank: set[tuple[int, Path]] = set()

    def digest(self, source: Source) -> str:
        return ""

    def extract(self, source: Source, reached: Reached) -> Text:
        if (source.key, source.paths[0]) in self._blank:
            return Text([])
        reader, duration_s = Reader(self._engine, source.media), source.media.duration_s
        with read_ahead(sights(source.paths[0], max_gap_s=GLANCE_S), depth=2) as seen:
            for sight in seen:
                reader.see(sight)
                reached(sight.time_s)
        reader.catch_up(duration_s)
        edges_s = grid.edges([time_s for time_s, _ in reader.pages], duration_s=duration_s, interval_s=GLANCE_S / 2)
        return Text(timed([page for _, page in reader.pages], edges_s))

    def watch(self, source: Source, seen: Iterator[Sight]) -> Iterator[Sight]:
        """Read along with another channel up to the first word, so that a video with none is decoded only once."""
        reader = Reader(self._engine, source.media)
        with read_ahead(seen, depth=2) as ready:
            try:
                for sight in ready:
                    yield sight
                    reader.see(sight)
                    if reader.has_text:
                        break
                else:
                    reader.catch_up(source.media.duration_s)
                    if not reader.has_text:
                        self._blank.add((source.key, source.paths[0]))
            except ModelError:
                pass  # `extract` will meet it too, and report it for the right channel
            yield from ready
