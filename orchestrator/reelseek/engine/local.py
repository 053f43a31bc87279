"""The engine that runs the models in this process."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from reelseek.errors import ModelError
from reelseek.types import Encoder, Floats, Ints, Line, Pixels, Reference

_RETRY_AFTER_S = 60
_PASSAGE_BATCH = 16


class LocalEngine:
    """Exports a model when it is first asked about, and loads it when it is first run."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._locks: dict[str, threading.RLock] = {}
        self._exports: dict[str, tuple[Path, Encoder]] = {}
        self._failures: dict[str, tuple[float, str]] = {}
        self._loaded: dict[str, Any] = {}

    def describe(self, model: str) -> Encoder:
        return self._export(model)[1]

    def reference(self, model: str) -> Reference:
        from reelseek_inference.prepared import REFERENCE

        with np.load(self._export(model)[0] / REFERENCE) as arrays:
            return Reference(**arrays)

    def embed_query(self, model: str, text: str) -> Floats:
        vector: Floats = self._model(model, "embed_texts")([text])[0]
        return vector

    def embed_passages(self, model: str, texts: Sequence[str]) -> Floats:
        vectors = np.empty((len(texts), self.describe(model).dimensions), np.float32)
        by_length = np.argsort([len(text) for text in texts], kind="stable")  # so that little of a batch is padding
        for at in range(0, len(texts), _PASSAGE_BATCH):
            rows = by_length[at : at + _PASSAGE_BATCH]
            vectors[rows] = self._model(model, "embed_texts")([texts[row] for row in rows])
        return vectors

    def embed_images(self, model: str, images: Pixels) -> Floats:
        vectors: Floats = self._model(model, "embed_images")(images)
        return vectors

    def find_speech(self, audio: Floats) -> Ints:
        from reelseek_inference.voice import find_speech

        return find_speech(audio)

    def transcribe(self, model: str, windows: Sequence[Floats], language: str | None) -> list[tuple[str, list[Line]]]:
        heard = self._model(model, "transcribe")(windows, language)
        return [(window.language, [Line(*line) for line in window.lines]) for window in heard]

    def is_ready(self, model: str) -> bool:
        """Whether `model` can run with no download and no export."""
        from reelseek_inference.prepared import folder_of

        return folder_of(model, self._cache).exists()

    def _export(self, model: str) -> tuple[Path, Encoder]:
        from reelseek_inference.prepared import Card, UnavailableError, prepare

        with self._locks.setdefault(model, threading.RLock()):
            if model not in self._exports:
                # Remembering a failure spares every video in a run its own wait for the network.
                retry_at, reason = self._failures.get(model, (0.0, ""))
                if time.monotonic() < retry_at:
                    raise ModelError(reason)
                try:
                    folder = prepare(model, self._cache)
                except (UnavailableError, OSError) as error:
                    self._failures[model] = (time.monotonic() + _RETRY_AFTER_S, str(error))
                    raise ModelError(str(error)) from error
                self._exports[model] = (folder, Encoder(model, **vars(Card.read(folder))))
            return self._exports[model]

    def _model(self, model: str, task: str) -> Any:
        from reelseek_inference.families import load

        folder, encoder = self._export(model)
        with self._locks[model]:
            if model not in self._loaded:
                self._loaded[model] = load(encoder.family, folder)
        if not hasattr(self._loaded[model], task):
            raise ModelError(f"{model} is a {encoder.family} model, which cannot {task.replace('_', ' ')}.")
        return getattr(self._loaded[model], task)
