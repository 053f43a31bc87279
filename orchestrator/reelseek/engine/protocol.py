"""What the orchestrator asks of the models."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Protocol, runtime_checkable

from reelseek.errors import ModelError
from reelseek.types import Encoder, Floats, Ints, Line, Pixels, Reference


class Engine(Protocol):
    """Safe to call from several threads. Vectors have unit length. A model that cannot be had is a ModelError."""

    def describe(self, model: str) -> Encoder: ...

    def reference(self, model: str) -> Reference: ...

    def embed_query(self, model: str, text: str) -> Floats: ...

    def embed_passages(self, model: str, texts: Sequence[str]) -> Floats: ...

    def embed_images(self, model: str, images: Pixels) -> Floats: ...

    def embed_sounds(self, model: str, sounds: Floats) -> Floats:
        """`sounds` has a row of at most 10 s for each vector, at the model's rate."""

    def find_text(self, picture: Pixels) -> Floats:
        """(lines, 4, 2): the corners of each line of text, clockwise from the top left, as x and y."""

    def read_text(self, picture: Pixels, boxes: Floats) -> list[tuple[str, float]]:
        """The words in each of at least one box, and the confidence in them, from 0 to 1."""

    def find_speech(self, audio: Floats) -> Ints:
        """The first and last-plus-one sample of each stretch of speech. None is over 30 s long."""

    def transcribe(
        self, model: str, windows: Sequence[Floats], language: str | None, translate: bool = False
    ) -> list[tuple[str, list[Line]]]:
        """Each window's language and lines, timed from its start. `language` is the recording's, if known."""


@runtime_checkable
class QueryEngine(Protocol):
    """What an engine may add, so that searches hold no thread while they wait, and share forward passes."""

    def start_query(self, encoder: Encoder, query: str | Pixels) -> Future[Floats]:
        """The vector of a text or a picture, ahead of any indexing. Other weights than `encoder`'s are refused."""


def require(engine: Engine, encoder: Encoder) -> None:
    refuse_other(encoder, engine.describe(encoder.model).fingerprint)


def refuse_other(encoder: Encoder, found: str) -> None:
    """Refuse weights other than those that made the library's vectors."""
    if found != encoder.fingerprint:
        raise ModelError(
            f"the library was built with {encoder.model} as {encoder.fingerprint}, but that name now gives {found}. "
            "Restore those weights, or change to these with `reelseek reindex`."
        )
