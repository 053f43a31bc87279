"""The engine that runs the models in this process."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reelseek.engine.batches import Batcher, by_length
from reelseek.engine.protocol import require
from reelseek.errors import InputError, ModelError, UsageError
from reelseek.types import Coded, Encoder, Floats, Ints, Line, Pixels, Reference

if TYPE_CHECKING:
    from reelseek.engine.preparation import ShowDownload
    from reelseek_inference.ocr import Ocr

_RETRY_AFTER_S = 60


def _preparation_line(model: str) -> AbstractContextManager[ShowDownload]:
    from reelseek.engine.preparation import preparation_line  # rich is slow to import

    return preparation_line(model)


class LocalEngine:
    """Exports a model when it is first asked about, and loads it when it is first run."""

    def __init__(self, cache: Path, *, runtime: str = "auto") -> None:
        self._cache, self._runtime = cache, runtime
        self.show_preparation = _preparation_line
        """Entered with a model's name for as long as that model is being downloaded and converted."""
        self._locks: dict[str, threading.RLock] = {}
        self._exports: dict[str, tuple[Path, Encoder]] = {}
        self._failures: dict[str, tuple[float, str]] = {}
        self._loaded: dict[str, Any] = {}
        self._batchers: dict[tuple[Encoder, tuple[int, ...]], Batcher[Any]] = {}

    def describe(self, model: str) -> Encoder:
        return self._export(model)[1]

    def reference(self, model: str) -> Reference:
        from reelseek_inference.prepared import REFERENCE

        with np.load(self._export(model)[0] / REFERENCE) as arrays:
            return Reference(**arrays)

    def embed_query(self, model: str, text: str) -> Floats:
        vector: Floats = self._model(model, "embed_texts")([text])[0]
        return vector

    def start_query(self, encoder: Encoder, query: str | Pixels) -> Future[Floats]:
        kind = encoder, () if isinstance(query, str) else query.shape
        batcher = self._batchers.get(kind) or self._batchers.setdefault(kind, Batcher(partial(self._queries, encoder)))
        return batcher.submit(query)

    def embed_passages(self, model: str, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.empty((0, self.describe(model).dimensions), np.float32)
        return by_length(self._model(model, "embed_passages"), texts)

    def embed_images(self, model: str, images: Pixels) -> Floats:
        vectors: Floats = self._model(model, "embed_images")(images)
        return vectors

    def decodes(self, model: str) -> Sequence[str]:
        from reelseek_inference.prepared import Card
        from reelseek_inference.runtimes import decoded_codecs

        return decoded_codecs(Card.read(self.folder(model)).runtime)

    def embed_footage(
        self, model: str, frames: Pixels | Coded, times_s: Sequence[float], window: int
    ) -> tuple[Ints, Floats]:
        from reelseek_inference.footage import DecodingError, embed_footage

        encoder = self._model(model, "embed_images").__self__
        try:
            return embed_footage(encoder, vars(frames) if isinstance(frames, Coded) else frames, times_s, window)
        except DecodingError as error:
            raise InputError(f"DALI cannot decode it: {error}") from error

    def embed_sounds(self, model: str, sounds: Floats) -> Floats:
        vectors: Floats = self._model(model, "embed_sounds")(sounds)
        return vectors

    def find_text(self, picture: Pixels) -> Floats:
        return self._ocr.find_text(picture)

    def read_text(self, picture: Pixels, boxes: Floats) -> list[tuple[str, float]]:
        return self._ocr.read_text(picture, boxes)

    def find_speech(self, audio: Floats) -> Ints:
        from reelseek_inference.voice import find_speech

        return find_speech(audio)

    def transcribe(
        self, model: str, windows: Sequence[Floats], language: str | None, translate: bool = False
    ) -> list[tuple[str, list[Line]]]:
        heard = self._model(model, "transcribe")(windows, language, translate)
        return [(window.language, [Line(*line) for line in window.lines]) for window in heard]

    def is_ready(self, model: str) -> bool:
        """Whether `model` can run with no download and no export."""
        from reelseek_inference.prepared import folder_of

        return folder_of(model, self._cache, self._runtime).exists()

    def is_preparing(self) -> bool:
        """Whether a model is being downloaded or exported, for this process or another."""
        from reelseek_inference.prepared import is_exporting

        return is_exporting(self._cache)

    def folder(self, model: str) -> Path:
        """Where the export of `model` is."""
        return self._export(model)[0]

    @cached_property
    def _ocr(self) -> Ocr:
        from reelseek_inference.ocr import Ocr

        return Ocr()

    def _queries(self, encoder: Encoder, queries: Sequence[Any]) -> Floats:
        require(self, encoder)
        if not isinstance(queries[0], str):
            return self.embed_images(encoder.model, np.stack(queries))
        vectors: Floats = self._model(encoder.model, "embed_texts")(queries)
        return vectors

    def _export(self, model: str) -> tuple[Path, Encoder]:
        from reelseek_inference.prepared import RUNTIMES, Card, UnavailableError

        if self._runtime not in RUNTIMES:
            raise UsageError(f"there is no runtime called {self._runtime!r}. The runtimes are {', '.join(RUNTIMES)}.")
        with self._locks.setdefault(model, threading.RLock()):
            if model not in self._exports:
                # Remembering a failure spares every video in a run its own wait for the network.
                retry_at, reason = self._failures.get(model, (0.0, ""))
                if time.monotonic() < retry_at:
                    raise ModelError(reason)
                try:
                    folder = self._prepare(model)
                except (UnavailableError, OSError) as error:
                    self._failures[model] = (time.monotonic() + _RETRY_AFTER_S, str(error))
                    raise ModelError(str(error)) from error
                self._exports[model] = (folder, Encoder.from_card(model, vars(Card.read(folder))))
            return self._exports[model]

    def _prepare(self, model: str) -> Path:
        from reelseek_inference.prepared import folder_of, prepare

        if self.is_ready(model):
            return folder_of(model, self._cache, self._runtime)
        with self.show_preparation(model) as show_download:
            return prepare(model, self._cache, self._runtime, show_download)

    def _model(self, model: str, task: str) -> Any:
        from reelseek_inference.families import load

        folder, encoder = self._export(model)
        with self._locks[model]:
            if model not in self._loaded:
                self._loaded[model] = load(encoder.family, folder)
        if not hasattr(self._loaded[model], task):
            raise ModelError(f"{model} is a {encoder.family} model, which cannot {task.replace('_', ' ')}.")
        return getattr(self._loaded[model], task)
