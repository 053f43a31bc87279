"""An exported network, compiled for this CPU by OpenVINO and safe to call from any thread."""

import contextlib
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray

from reelseek_inference.arrays import Floats

# Weights are int8. Quantising activations as they come, 128 at a time, keeps the cosine to float32
# above 0.99 with no calibration data; one fixed scale for each tensor brings it down to 0.96.
_GROUP = 128
PLAIN = ".plain"
"""A file with this suffix lies beside a graph that strays too far from its original with int8 activations."""
# OpenVINO's bindings build tables on first use and drop the GIL while they do. A second thread that gets there then
# waits for the table with the GIL held, for ever. So a graph is built, and makes its first pass, alone.
_FIRST_PASS = threading.Lock()


class Graph:
    """With `bulk`, the cores work on different rows at once; without, all of them work on one call."""

    def __init__(self, path: Path, *, bulk: bool = False, int8_activations: bool = True, exact: bool = False) -> None:
        """`exact` keeps to float32 where the CPU has bf16."""
        options = {
            "EXECUTION_MODE_HINT": "ACCURACY" if exact else "PERFORMANCE",
            "PERFORMANCE_HINT": "THROUGHPUT" if bulk else "LATENCY",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": _GROUP
            if int8_activations and not path.with_suffix(PLAIN).exists()
            else 0,
            "ENABLE_CPU_PINNING": False,
        }
        self._idle: SimpleQueue[Any] = SimpleQueue()
        with _FIRST_PASS:
            compiled = openvino.Core().compile_model(path, "CPU", options)
            streams = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
            for _ in range(streams):
                self._idle.put(compiled.create_infer_request())
        self._pool = ThreadPoolExecutor(streams)
        self._has_run = False

    def run(self, *inputs: NDArray[Any]) -> Floats:
        """One forward pass over a batch."""
        request = self._idle.get()
        try:
            with contextlib.nullcontext() if self._has_run else _FIRST_PASS:
                output: Floats = request.infer(inputs)[0]
            self._has_run = True
            return output
        finally:
            self._idle.put(request)

    def run_rows(self, batch: NDArray[Any]) -> Floats:
        """A pass for each row, side by side. Large rows stay in each core's cache that way."""
        return np.concatenate(self.run_each(row[None] for row in batch))

    def run_each(self, batches: Iterable[NDArray[Any]]) -> list[Floats]:
        return list(self._pool.map(self.run, batches))
