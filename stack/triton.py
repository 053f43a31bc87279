"""Triton with its Python backend, from NVIDIA's pytriton wheel."""

import contextlib
import os
import signal
from collections.abc import Sequence
from pathlib import Path

import psutil
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from reelseek.engine import repository
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings
from stack import triton_python
from stack.server import Server, StackError, family

_TESTS_MODEL = "openai/whisper-tiny"


class Triton(Server):
    """Serves `repository`. Unless something is there by its start, that is the settings' models and the tests'."""

    stop_signal = signal.SIGKILL  # it has no state, and its own shutdown waits on each model

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.repository = folder / "repository"
        self._regions = f"triton-stack-{os.getpid()}-{self.port}-"

    @classmethod
    def install(cls) -> None:
        LocalEngine(load_settings().model_cache).describe(_TESTS_MODEL)
        triton_python.install()

    @property
    def url(self) -> str:
        return f"127.0.0.1:{self.port}"

    def add(self, models: Sequence[str]) -> list[str]:
        """Write `models` into the repository, and return their names in Triton."""
        engine = LocalEngine(load_settings().model_cache)
        return repository.write(self.repository, {engine.describe(model): engine.folder(model) for model in models})

    def launch(self) -> None:
        if not triton_python.is_installed():
            raise StackError("Triton is not installed. `make stack` and `make test-stack` install it.")
        if not self.repository.exists():
            self.add([*load_settings().models, _TESTS_MODEL])
        options = {
            "model-repository": self.repository,
            "model-control-mode": "explicit",
            "load-model": "*",
            "backend-directory": triton_python.SERVER / "backends",
            "backend-config": f"python,shm-region-prefix-name={self._regions}",
            # Completing a configuration starts each model's Python one more time.
            "disable-auto-complete-config": None,
            "grpc-address": "127.0.0.1",
            "grpc-port": self.port,
            "allow-http": "false",
            "allow-metrics": "false",
        }
        flags = [f"--{name}" if value is None else f"--{name}={value}" for name, value in options.items()]
        self.spawn([triton_python.SERVER / "bin/tritonserver", *flags], triton_python.variables())

    def is_ready(self) -> bool:
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        with InferenceServerClient(self.url, channel_args=options) as client:
            with contextlib.suppress(InferenceServerException):
                return bool(client.is_server_ready(client_timeout=5))
            return False

    def process_of(self, name: str) -> psutil.Process:
        """The process that runs one model."""
        for process in family(self.process)[1:]:
            if f"/{name}/" in " ".join(process.as_dict(["cmdline"])["cmdline"] or ()):
                return process
        raise StackError(f"Triton has no process for {name}.")

    def kill_model(self, name: str) -> None:
        self.process_of(name).kill()

    def _end(self, number: signal.Signals) -> None:
        super()._end(number)
        for region in Path("/dev/shm").glob(f"{self._regions}*"):  # a killed Triton leaves them
            region.unlink(missing_ok=True)
