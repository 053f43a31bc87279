"""The engine that runs the models in Triton, over gRPC."""

import io
import json
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reelseek.engine.address import Address
from reelseek.engine.batches import by_length
from reelseek.engine.connection import Connection, NotServedError, tensors
from reelseek.engine.protocol import refuse_other
from reelseek.engine.repository import SCREEN, VOICE, served_name
from reelseek.engine.shared_frames import SharedFrames
from reelseek.errors import InputError, ModelError
from reelseek.types import Coded, Encoder, Floats, Ints, Line, Pixels, Reference

_MOST_FRAMES = 64  # max_batch_size in model_repository/clip


class TritonEngine:
    """Serves from a repository that `reelseek export repository` wrote. Making one does not need Triton to be up."""

    def __init__(self, url: str, *, deadline_s: float = 5) -> None:
        self._connection = Connection(Address.parse(url), deadline_s)
        self._frames = SharedFrames(self._connection)
        self._first_seen: dict[str, str] = {}
        self._described: dict[str, Encoder] = {}

    def describe(self, model: str) -> Encoder:
        try:
            card = self._card(served_name(model, "query"))
        except NotServedError as as_encoder:
            try:
                card = self._card(served_name(model, "speech"))
            except NotServedError:
                raise as_encoder from None
        encoder = self._described[model] = Encoder.from_card(model, card)
        self._first_seen.setdefault(model, encoder.fingerprint)
        return encoder

    def reference(self, model: str) -> Reference:
        result = self._infer(served_name(model, "query"), send_reference=np.ones((1, 1), np.bool_))
        with np.load(io.BytesIO(self._output(model, "reference", result).tobytes())) as arrays:
            return Reference(**arrays)

    def embed_query(self, model: str, text: str) -> Floats:
        result = self._infer(served_name(model, "query"), text=_utf8([text])[:, None])
        vector: Floats = self._output(model, "vector", result)[0]
        return vector

    def start_query(self, encoder: Encoder, query: str | Pixels) -> Future[Floats]:
        def read(result: Any) -> Floats:
            refuse_other(encoder, _fingerprint(result))
            return np.array(result.as_numpy("vector")[0])

        inputs = {"text": _utf8([query])[:, None]} if isinstance(query, str) else {"pixels": query[None]}
        return self._connection.start(served_name(encoder.model, "query"), tensors(inputs), read)

    def embed_passages(self, model: str, texts: Sequence[str]) -> Floats:
        encoder = self._described.get(model) or self.describe(model)
        name = served_name(model, "clip" if encoder.image_side else "passage")

        def embed(batch: Sequence[str]) -> Floats:
            return self._output(model, "vector", self._infer(name, text=_utf8(batch)[:, None]))

        return by_length(embed, texts) if texts else np.empty((0, encoder.dimensions), np.float32)

    def embed_images(self, model: str, images: Pixels) -> Floats:
        parts = (images[at : at + _MOST_FRAMES] for at in range(0, len(images), _MOST_FRAMES))
        name = served_name(model, "clip")
        return np.concatenate([self._output(model, "vector", self._show(name, "pixels", part)) for part in parts])

    def decodes(self, model: str) -> Sequence[str]:
        result = self._infer(served_name(model, "clip"), plan=_utf8(["{}"])[None])
        return list(self._answer(model, result)["codecs"].tolist())

    def embed_footage(
        self, model: str, frames: Pixels | Coded, times_s: Sequence[float], window: int
    ) -> tuple[Ints, Floats]:
        coded = dict(vars(frames)) if isinstance(frames, Coded) else {}
        chunks = np.array([coded.pop("chunks", ())], object)
        plan = _utf8([json.dumps(coded | {"times_s": times_s, "window": window})])[None]
        if isinstance(frames, Coded):
            result = self._infer(served_name(model, "clip"), plan=plan, chunks=chunks)
        else:
            result = self._show(served_name(model, "clip"), "frames", frames[None], plan=plan)
        if "undecoded" in (answer := self._answer(model, result)):
            raise InputError(f"DALI cannot decode it: {answer['undecoded']}")
        return answer["firsts"], answer["vectors"]

    def embed_sounds(self, model: str, sounds: Floats) -> Floats:
        return self._output(model, "vector", self._infer(served_name(model, "sound"), audio=sounds))

    def find_text(self, picture: Pixels) -> Floats:
        return np.array(self._show(SCREEN, "picture", picture).as_numpy("corners"), np.float32)

    def read_text(self, picture: Pixels, boxes: Floats) -> list[tuple[str, float]]:
        read = self._show(SCREEN, "picture", picture, boxes=boxes).as_numpy("read")
        return [(text, confidence) for text, confidence in json.loads(read.item())]

    def find_speech(self, audio: Floats) -> Ints:
        return np.array(self._infer(VOICE, audio=audio).as_numpy("stretches"), np.int64)

    def transcribe(
        self, model: str, windows: Sequence[Floats], language: str | None, translate: bool = False
    ) -> list[tuple[str, list[Line]]]:
        audio, lengths = np.concatenate(windows), np.array(list(map(len, windows)), np.int64)
        known = {"language": _utf8([language])} if language else {}
        result = self._infer(
            served_name(model, "speech"), audio=audio, lengths=lengths, translate=np.array([translate]), **known
        )
        heard = map(json.loads, result.as_numpy("heard"))
        return [(window["language"], [Line(*line) for line in window["lines"]]) for window in heard]

    def _card(self, name: str) -> dict[str, Any]:
        connection = self._connection
        request = partial(connection.client.get_model_config, name, client_timeout=connection.deadline_s)
        return dict(json.loads(connection.call(name, request).config.parameters["card"].string_value))

    def _infer(self, name: str, **inputs: NDArray[Any]) -> Any:
        connection = self._connection
        deadline_s = connection.deadline_s if name.endswith(".query") else connection.bulk_deadline_s
        return connection.call(name, partial(connection.client.infer, name, tensors(inputs), client_timeout=deadline_s))

    def _show(self, name: str, input_name: str, pixels: Pixels, **others: NDArray[Any]) -> Any:
        connection = self._connection

        def request() -> Any:
            with self._frames.tensor(input_name, pixels) as tensor:
                inputs = [tensor, *tensors(others)]
                return connection.client.infer(name, inputs, client_timeout=connection.bulk_deadline_s)

        return connection.call(name, request)

    def _answer(self, model: str, result: Any) -> dict[str, NDArray[Any]]:
        with np.load(io.BytesIO(self._output(model, "answer", result).item())) as arrays:
            return dict(arrays)

    def _output(self, model: str, name: str, result: Any) -> NDArray[Any]:
        """Indexing checks a fingerprint once, so a name must go on meaning the weights that it first meant."""
        found = _fingerprint(result)
        if (first := self._first_seen.setdefault(model, found)) != found:
            raise ModelError(
                f"Triton served {model} as {first}, and now serves it as {found}. Their vectors cannot be compared. "
                "Restore the weights that the library was built with, and open it again."
            )
        return np.array(result.as_numpy(name))


def _utf8(texts: Sequence[str]) -> NDArray[np.object_]:
    return np.array([text.encode(errors="replace") for text in texts], object)


def _fingerprint(result: Any) -> str:
    return str(result.as_numpy("fingerprint").flat[0].decode())
