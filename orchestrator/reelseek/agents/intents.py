"""What kind of message this is, with no language model: a linear model over its vector, fitted to examples."""

import asyncio
import functools
import tomllib
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Literal

import numpy as np

from reelseek.agents.references import mentions
from reelseek.core.scope import Scope
from reelseek.engine.protocol import Engine
from reelseek.retrieval.query_vectors import QueryVectors
from reelseek.text import fold
from reelseek.types import Encoder, Floats

Kind = Literal["search", "search_summary", "refine", "about", "summary", "small_talk"]

_NEEDS_RESULTS = ("refine", "about", "summary")
_WIDTH = 1.0
_SHRINKING = 0.3


class Intents:
    def __init__(self, encoder: Callable[[], Encoder], engine: Engine, vectors: QueryVectors) -> None:
        self._encoder, self._engine, self._vectors = encoder, engine, vectors
        self._fitted: tuple[Encoder, Floats, Floats] | None = None
        self._fitting = asyncio.Lock()

    async def kind(self, scope: Scope, message: str, *, follows: bool) -> Kind:
        """`follows` says whether there are results or chosen videos for it to be about."""
        async with self._fitting:
            encoder, examples, weights = self._fitted = self._fitted or await asyncio.to_thread(self._fit)
        vector, known = self._vectors.start(scope, encoder, fold(message))
        features = _features([message], (vector.result() if known else await asyncio.wrap_future(vector))[None])
        scores: dict[Kind, float] = dict(
            zip(_examples(), np.einsum("e,ek->k", _likeness(features, examples)[0], weights), strict=True)
        )
        return max((kind for kind in scores if follows or kind not in _NEEDS_RESULTS), key=scores.__getitem__)

    def _fit(self) -> tuple[Encoder, Floats, Floats]:
        """Kernel ridge regression, which for some hundreds of examples is one small solve."""
        encoder, texts = self._encoder(), [text for texts in _examples().values() for text in texts]
        examples = _features(texts, self._engine.embed_passages(encoder.model, list(map(fold, texts))))
        truth = np.repeat(np.eye(len(_examples())), [len(texts) for texts in _examples().values()], axis=0)
        weights = np.linalg.solve(_likeness(examples, examples) + _SHRINKING * np.eye(len(texts)), truth)
        return encoder, examples, weights.astype(np.float32)


@functools.cache
def _examples() -> dict[Kind, list[str]]:
    listed = tomllib.loads(files(__package__).joinpath("intents.toml").read_text(encoding="utf-8"))
    return {kind: text.strip().splitlines() for kind, text in listed.items()}  # type: ignore[misc]


def _features(texts: Sequence[str], vectors: Floats) -> Floats:
    """An encoder hears the topic, and hardly the small words that point back at a result."""
    named = map(mentions, texts)
    cues = [(0.8 * one.sure, 0.2 * bool(one.numbers), 0.35 * one.points, 0.4 * one.compares) for one in named]
    return np.hstack([vectors, np.array(cues, np.float32)])


def _likeness(a: Floats, b: Floats) -> Floats:
    # einsum, since BLAS would wake threads that then spin against the encoder's.
    distances = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * np.einsum("ad,bd->ab", a, b)
    return np.asarray(np.exp(-_WIDTH * distances), np.float32)
