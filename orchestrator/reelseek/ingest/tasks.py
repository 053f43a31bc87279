"""One channel's work on one video. It needs no catalog, so it can be done on any machine."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reelseek.channels.protocol import Channel, Reached, Source, TextChannel
from reelseek.engine.protocol import Engine
from reelseek.store.catalog.progress import Unit
from reelseek.text import has_meaning
from reelseek.types import Floats, Generation, Segment, Text

_PASSAGES_AT_ONCE = 256


@dataclass(frozen=True)
class Task:
    source: Source
    extraction: Unit | None = None
    """If text is still to be extracted."""
    texts: Sequence[str] = ()
    """Otherwise, the passages that are stored."""


@dataclass(frozen=True)
class Target:
    """What is embedded into."""

    generation: Generation
    captions: Floats


@dataclass(frozen=True)
class Extracted:
    unit: Unit
    text: Text


@dataclass(frozen=True)
class Embedded:
    generation: Generation
    found: list[Segment] | dict[str, Floats]
    """Segments of media, or each passage's vector."""


type Product = Extracted | Embedded


def perform(
    task: Task, channel: Channel, engine: Engine, target: Callable[[], Target], reached: Reached
) -> Iterator[Product]:
    """What each stage makes. `target` is asked last, so that a transcript outlives a failure to load its encoder."""
    source, texts = task.source, task.texts
    if isinstance(channel, TextChannel) and task.extraction:
        yield Extracted(task.extraction, text := channel.extract(source, reached))
        texts = [passage.text for track in (text.passages, *text.other_tracks) for passage in track]
    into = target()
    encoder = into.generation.encoder
    if not isinstance(channel, TextChannel):
        yield Embedded(into.generation, list(channel.embed(source, encoder, into.captions, reached)))
        return
    wanted, vectors = list(filter(has_meaning, dict.fromkeys(texts))), dict[str, Floats]()
    for batch in itertools.batched(wanted, _PASSAGES_AT_ONCE):
        vectors.update(zip(batch, engine.embed_passages(encoder.model, batch), strict=True))
        reached(source.media.duration_s)
    yield Embedded(into.generation, vectors)
