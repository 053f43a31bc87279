"""Handing frames to Triton through shared memory, where it turns out to share this machine's."""

import contextlib
import os
import re
import secrets
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tenacity
from tritonclient import grpc
from tritonclient.utils import InferenceServerException

from reelseek.engine.connection import Connection, is_unreachable, tensors
from reelseek.types import Pixels

FOLDER = Path("/dev/shm")
_NAME = re.compile(r"reelseek-(\d+)-(\d+)-(\d+)-[0-9a-f]+")
# Triton may send its reply a moment before it lets go of the request's memory.
_WHILE_IN_USE = tenacity.Retrying(
    retry=tenacity.retry_if_exception_message(match="(?s).*in use.*"),
    wait=tenacity.wait_exponential(0.001),
    stop=tenacity.stop_after_attempt(9),
    reraise=True,
)


class SharedFrames:
    """A region lasts for one call and has no file for most of that, so there is nothing to free at exit.

    What a killed process leaves registered, the next one to index takes away.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection, self._client = connection, connection.client
        self._shares: bool | None = None
        self._unfreed: deque[str] = deque()

    @contextlib.contextmanager
    def tensor(self, name: str, pixels: Pixels) -> Iterator[Any]:
        """`pixels` as an input: by reference if that can be done, and otherwise in the request."""
        region = None if self._shares is False else self._register(pixels)
        if region is None:
            yield tensors({name: pixels})[0]
            return
        try:
            yield grpc.InferInput(name, pixels.shape, "UINT8").set_shared_memory(region, pixels.nbytes)
        finally:
            self._unregister(region)

    def _register(self, pixels: Pixels) -> str | None:
        try:
            expiry = int(time.time() + 2 * self._connection.bulk_deadline_s + 60)
            region = f"reelseek-{_namespace()}-{os.getpid()}-{expiry}-{secrets.token_hex(8)}"
            descriptor = os.open(FOLDER / region, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
        except OSError:
            return None
        try:
            # Written and not mapped, so that a full /dev/shm is an error and not SIGBUS.
            with os.fdopen(descriptor, "wb") as file:
                file.write(pixels.data if pixels.flags.c_contiguous else pixels.tobytes())
            self._client.register_system_shared_memory(
                region, f"/{region}", pixels.nbytes, client_timeout=self._connection.deadline_s
            )
        except OSError:
            return None
        except InferenceServerException as error:
            if not is_unreachable(error) and error.status() != "StatusCode.DEADLINE_EXCEEDED":
                self._shares = False  # another machine, another container or another user
            return None
        finally:
            (FOLDER / region).unlink(missing_ok=True)
        if not self._shares:
            self._shares = True
            self._sweep()
        with contextlib.suppress(IndexError):
            self._unregister(self._unfreed.popleft())
        return region

    def _unregister(self, region: str) -> None:
        try:
            _WHILE_IN_USE.copy()(
                self._client.unregister_system_shared_memory, region, client_timeout=self._connection.deadline_s
            )
        except InferenceServerException:
            self._unfreed.append(region)

    def _sweep(self) -> None:
        with contextlib.suppress(InferenceServerException, OSError):
            status = self._client.get_system_shared_memory_status(client_timeout=self._connection.deadline_s)
            for region in filter(_is_abandoned, status.regions):
                self._unregister(region)
            for name in filter(_is_abandoned, (file.name for file in FOLDER.iterdir())):
                (FOLDER / name).unlink(missing_ok=True)


def _namespace() -> int:
    """A process id means something only within this."""
    return Path("/proc/self/ns/pid").stat().st_ino


def _is_abandoned(region: str) -> bool:
    if not (named := _NAME.fullmatch(region)):
        return False
    namespace, process, expiry = map(int, named.groups())
    return time.time() > expiry or (namespace == _namespace() and not Path(f"/proc/{process}").exists())
