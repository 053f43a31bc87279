"""The base of every model.py: Triton's requests to arrays, and arrays to its responses."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton
from numpy.typing import NDArray

from reelseek_inference import families
from reelseek_inference.prepared import Card
from reelseek_inference.triton.batches import Arrays, Run, alone, together

_BULK_NICENESS = 10


class Model:
    """A subclass gives `run`, which takes the inputs by name and returns the outputs by name."""

    run: Run
    bulk = True
    """Whether it is for indexing, and so gives way to queries on the processor."""

    def initialize(self, arguments: dict[str, str]) -> None:
        check_round_trip()
        if self.bulk:
            os.nice(_BULK_NICENESS)  # now, since threads inherit it only as they start
        self.folder = Path(arguments["model_repository"], arguments["model_version"], "weights")
        self._batched = json.loads(arguments["model_config"])["max_batch_size"] > 0
        # From the files that are loaded, and in every reply, so that no vector is taken for another model's.
        self._fingerprint = self.card.fingerprint if self.folder.exists() else None
        self.warm_up()

    def warm_up(self) -> None:
        """Load what `run` needs, so that a model that Triton calls ready is so."""

    @cached_property
    def card(self) -> Card:
        return Card.read(self.folder)

    @cached_property
    def network(self) -> Any:
        return families.load(self.card.family, self.folder)

    def execute(self, requests: Sequence[Any]) -> list[Any]:
        inputs = [{tensor.name(): tensor.as_numpy() for tensor in request.inputs()} for request in requests]
        replies = together(self.run, inputs) if self._batched else [alone(self.run, each) for each in inputs]
        return list(map(self._response, replies))

    def _response(self, reply: Arrays | Exception) -> Any:
        if isinstance(reply, Exception):
            return triton.InferenceResponse(error=triton.TritonError(f"{type(reply).__name__}: {reply}"))
        if self._fingerprint:
            shape = (len(next(iter(reply.values()))), 1) if self._batched else (1,)
            reply = reply | {"fingerprint": np.full(shape, self._fingerprint.encode(), object)}
        return triton.InferenceResponse([triton.Tensor(name, np.ascontiguousarray(a)) for name, a in reply.items()])


def strings(tensor: NDArray[Any]) -> list[str]:
    return [item.decode() for item in tensor.flat]


def check_round_trip() -> None:
    """A Python backend that was built for NumPy 1 loses every tensor's contents under NumPy 2, and reports nothing."""
    sent = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    try:
        # Through DLPack, since `as_numpy` hands back the very array that it was given.
        back = triton.Tensor.from_dlpack("back", triton.Tensor("sent", sent).to_dlpack()).as_numpy()
        intact = np.array_equal(back, sent)
    except (triton.TritonModelException, BufferError, RuntimeError):
        intact = False
    if not intact:
        raise RuntimeError(
            f"tensors do not pass between this Triton and NumPy {np.__version__} intact. "
            "Install numpy==1.26.4 in the Python that Triton uses."
        )
