"""What a channel is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol, runtime_checkable

import xxhash

from reelseek.media.textfiles import read_bytes
from reelseek.types import Edits, Encoder, Floats, Line, Media, Medium, Metadata, Part, Segment, Text

NO_SETTINGS: Mapping[str, Any] = MappingProxyType({})

type Reached = Callable[[float], None]
"""Told how far into the video the work has come. It raises when the run is being stopped."""


@dataclass(frozen=True)
class Sidecar:
    path: Path
    labels: tuple[str, ...]
    """The parts of its name between the video's and the suffix, in lower case."""


@dataclass(frozen=True)
class Stored:
    """What the library has of a video, for a channel that is made from others."""

    language: str | None = None
    metadata: Metadata = field(default_factory=dict)
    lines: Mapping[str, Sequence[Line]] = field(default_factory=dict)
    """By channel."""


@dataclass(frozen=True)
class Source:
    """One video's content, and everything beside it."""

    key: int
    paths: Sequence[Path]
    """Every copy that exists. The first is the one to read."""
    media: Media
    sidecars: Sequence[Sidecar]
    supplied: Edits
    """Its row in a manifest, and its edits."""
    stored: Stored = field(default_factory=Stored)
    content: str = ""
    """The hash of the video's present bytes."""

    def beside(self, *suffixes: str) -> list[Sidecar]:
        return [sidecar for sidecar in self.sidecars if sidecar.path.suffix.lower() in suffixes]


@runtime_checkable
class TextChannel(Protocol):
    """Finds text. Embedding it is a stage of its own, the same for every text channel."""

    name: str
    medium: Medium
    """Whose encoder embeds it."""
    doubt: float
    """Log-odds taken off a match by meaning, for text that is often beside the point of its video."""
    recipe: str
    """Changes when the same input would give other text."""
    settings: Mapping[str, Any]
    """Those that it was set up with, and that a library keeps as its recipe."""
    reads: frozenset[Part]
    """It is run again for a video when one of these changes."""

    def digest(self, source: Source) -> str:
        """Changes when an input other than the video's content does."""

    def extract(self, source: Source, reached: Reached) -> Text: ...


class VectorChannel(Protocol):
    """Embeds the media itself."""

    name: str
    medium: Medium
    recipe: str
    settings: Mapping[str, Any]
    reads: frozenset[Part]

    def applies(self, media: Media) -> bool: ...

    def embed(self, source: Source, encoder: Encoder, captions: Floats, reached: Reached) -> Iterable[Segment]: ...


type Channel = TextChannel | VectorChannel


class Derived:
    """The base of a text channel that reads `Source.stored`."""

    made_from: Sequence[TextChannel]
    settings = NO_SETTINGS

    def digest(self, source: Source) -> str:
        """Of their inputs, since what they make of those is not known when a run is planned."""
        return digest_of((), [(channel.recipe, channel.digest(source)) for channel in self.made_from])


def digest_of(sidecars: Iterable[Sidecar], *others: object) -> str:
    contents = sorted({(sidecar.labels, xxhash.xxh3_128_hexdigest(read_bytes(sidecar.path))) for sidecar in sidecars})
    return xxhash.xxh3_128_hexdigest(ascii((contents, others)).encode())
