"""Calls to Triton: deadlines, bounded retries, errors that say what to do, and bringing a dead model back."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from functools import partial
from typing import Any

import tenacity
from numpy.typing import NDArray
from tritonclient import grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from reelseek.engine.address import Address
from reelseek.errors import ModelError

_BULK_DEADLINES = 60  # a batch of indexing may queue behind other processes' batches
_ATTEMPTS = 8
_NOTICE_S = 5
_LOAD_AGAIN_AFTER_S = 2
_QUICK_RETRIES = {
    "maxAttempts": 3,
    "initialBackoff": "0.02s",
    "maxBackoff": "0.1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"],
}
_CHANNEL = {
    "grpc.max_send_message_length": grpc.MAX_GRPC_MESSAGE_SIZE,
    "grpc.max_receive_message_length": grpc.MAX_GRPC_MESSAGE_SIZE,
    # By default the wait grows to two minutes, which a server that is back would sit out.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.enable_http_proxy": 0,
    "grpc.service_config_disable_resolution": 1,
    "grpc.service_config": json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _QUICK_RETRIES}]}),
}


class NotServedError(ModelError):
    """Triton is up, but has no such model and cannot load one."""


class Connection:
    """Connects when first used, and again whenever it has to."""

    def __init__(self, address: Address, deadline_s: float) -> None:
        self.client = grpc.InferenceServerClient(address.target, ssl=address.tls, channel_args=list(_CHANNEL.items()))
        self.deadline_s, self.bulk_deadline_s = deadline_s, deadline_s * _BULK_DEADLINES
        self._where = f"Triton at {address.target}"
        self._loading: dict[str, threading.Lock] = {}
        self._tending: dict[str, threading.Lock] = {}
        self._loaded_at: dict[str, float] = {}
        self._down_since: float | None = None

    def start[T](self, name: str, inputs: list[Any], read: Callable[[Any], T]) -> Future[T]:
        """A query, which holds no thread while it waits. It fails at once where `call` would wait for a recovery."""
        future: Future[T] = Future()
        asked_at = time.monotonic()

        def finish(result: Any, error: InferenceServerException | None) -> None:
            if error and _needs_loading(error):
                self._in_background(name, partial(self._load, name, asked_at, error))
            elif error and error.status() in ("StatusCode.DEADLINE_EXCEEDED", "StatusCode.CANCELLED"):
                # Triton takes a second to find a model dead, which may be longer than any search waits.
                patient = partial(self.client.infer, name, inputs, client_timeout=self.bulk_deadline_s + _NOTICE_S)
                self._in_background(name, partial(self._attempt, name, patient))
            with contextlib.suppress(InvalidStateError):  # its search gave up on it
                try:
                    if error:
                        raise self._explained(name, error)
                    future.set_result(read(result))
                except Exception as failure:
                    future.set_exception(failure)

        call = self.client.async_infer(name, inputs, finish, client_timeout=self.deadline_s)
        future.add_done_callback(lambda _: future.cancelled() and call.cancel())
        return future

    def call[T](self, name: str, request: Callable[[], T]) -> T:
        """Make `request` of the model `name`. It outlasts a dead model, and an outage as long as the deadline."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_passing),
            wait=tenacity.wait_exponential(self.deadline_s / 32, max=self.deadline_s / 4),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            reraise=True,
        )
        try:
            return retrying(lambda: self._attempt(name, request))
        except InferenceServerException as error:
            raise self._explained(name, error) from error

    def _attempt[T](self, name: str, request: Callable[[], T]) -> T:
        asked_at = time.monotonic()
        try:
            try:
                result = request()
            except InferenceServerException as error:
                if not _needs_loading(error):
                    raise
                self._load(name, asked_at, error)
                result = request()
        except InferenceServerException as error:
            self._down_since = (self._down_since or time.monotonic()) if is_unreachable(error) else None
            raise
        self._down_since = None
        return result

    def _is_passing(self, error: BaseException) -> bool:
        # Counted from the start of the outage, so that a thousand videos do not each wait it out.
        since = self._down_since
        return isinstance(error, InferenceServerException) and time.monotonic() < (since or 0) + self.deadline_s

    def _load(self, name: str, asked_at: float, failure: InferenceServerException) -> None:
        """Triton does not restart a model's process, and goes on calling it ready."""
        with self._loading.setdefault(name, threading.Lock()):
            if asked_at > self._loaded_at.get(name, 0):  # or else the failure is older than the last load
                self._loaded_at[name] = time.monotonic() + _LOAD_AGAIN_AFTER_S
                try:
                    # Loading does nothing if the files are unchanged. One that is not ready, a replica has unloaded.
                    if _has_died(failure) and self.client.is_model_ready(name, client_timeout=self.deadline_s):
                        self.client.unload_model(name, client_timeout=self.bulk_deadline_s)
                    self.client.load_model(name, client_timeout=self.bulk_deadline_s)
                except InferenceServerException as error:
                    if "explicit model load" not in str(error.message()):  # then the request's own error says more
                        raise
                    return
                self._loaded_at[name] = time.monotonic()

    def _in_background(self, name: str, work: Callable[[], object]) -> None:
        """Unless such work is under way for this model."""

        def run() -> None:
            try:
                with contextlib.suppress(InferenceServerException):  # the next query reports it
                    work()
            finally:
                lock.release()

        if (lock := self._tending.setdefault(name, threading.Lock())).acquire(blocking=False):
            threading.Thread(target=run, daemon=True).start()

    def _explained(self, name: str, error: InferenceServerException) -> ModelError:
        said = str(error.message()).strip().rstrip(".")
        if is_unreachable(error):
            return ModelError(
                f"{self._where} cannot be reached: {said}. "
                "Check that it runs, and that REELSEEK_TRITON_URL names its gRPC port, which is 8001 by default."
            )
        if error.status() == "StatusCode.DEADLINE_EXCEEDED":
            return ModelError(f"{self._where} did not answer for {name} in time. It is overloaded, or it hangs.")
        if ("unknown model" in said and "is not found" in said) or "failed to poll" in said:
            return NotServedError(
                f"{self._where} does not serve {name}. Add it with `reelseek export repository DIR --model NAME`."
            )
        if _needs_loading(error):
            return ModelError(
                f"{self._where} is not running {name}: {said}. "
                "It is being loaded again, if Triton runs with --model-control-mode=explicit."
            )
        return ModelError(f"{self._where} failed to run {name}: {said}.")


def tensors(arrays: Mapping[str, NDArray[Any]]) -> list[Any]:
    return [
        grpc.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


def is_unreachable(error: InferenceServerException) -> bool:
    # A server that is shutting down cancels what it has not begun.
    lost = error.status() in ("StatusCode.UNAVAILABLE", "StatusCode.CANCELLED")
    return lost and not _needs_loading(error)


def _needs_loading(error: InferenceServerException) -> bool:
    return _has_died(error) or "unknown model" in str(error.message())


def _has_died(error: InferenceServerException) -> bool:
    return "Stub process" in str(error.message())
