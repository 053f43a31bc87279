"""Triton with its Python backend, from NVIDIA's pytriton wheel."""

import contextlib
import os
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import psutil
from filelock import FileLock
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from reelseek.engine import repository
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings
from stack.server import INSTALLS, Server, StackError, family

# This server's Python backend was built for NumPy 1.
_PACKAGES = ("nvidia-pytriton==0.7.0", "numpy==1.26.4")
_PYTHON = sysconfig.get_python_version()
_HOME = INSTALLS / f"triton-0.7.0-python{_PYTHON}"
_SITE = _HOME / f"lib/python{_PYTHON}/site-packages"
_SERVER = _SITE / "pytriton/tritonserver"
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
        if _PYTHON not in ("3.11", "3.12"):
            raise StackError(f"this Triton needs NumPy 1.26, and so Python 3.11 or 3.12, not {_PYTHON}.")
        LocalEngine(load_settings().model_cache).describe(_TESTS_MODEL)
        INSTALLS.mkdir(exist_ok=True)
        with FileLock(INSTALLS / "triton.lock"):
            stub = _SERVER / "backends/python/triton_python_backend_stub"
            if not stub.exists():
                subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", _HOME], check=True)
                pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary", ":all:"]
                subprocess.run([*pip, "--target", str(_SITE), *_PACKAGES], check=True)
                shutil.copy(_SERVER / "python_backend_stubs" / _PYTHON / stub.name, stub.with_suffix(".draft"))
                stub.with_suffix(".draft").rename(stub)
            # Everything else, the runtimes included, comes from this environment, behind that NumPy.
            lines = (f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
            (_SITE / "reelseek.draft").write_text("".join(lines), encoding="utf-8")
            (_SITE / "reelseek.draft").replace(_SITE / "reelseek.pth")

    @property
    def url(self) -> str:
        return f"127.0.0.1:{self.port}"

    def add(self, models: Sequence[str]) -> list[str]:
        """Write `models` into the repository, and return their names in Triton."""
        engine = LocalEngine(load_settings().model_cache)
        return repository.write(self.repository, {engine.describe(model): engine.folder(model) for model in models})

    def launch(self) -> None:
        if not (_SITE / "reelseek.pth").exists():
            raise StackError("Triton is not installed. `make stack` and `make test-stack` install it.")
        if not self.repository.exists():
            self.add([*load_settings().models, _TESTS_MODEL])
        options = {
            "model-repository": self.repository,
            "model-control-mode": "explicit",
            "load-model": "*",
            "backend-directory": _SERVER / "backends",
            "backend-config": f"python,shm-region-prefix-name={self._regions}",
            # Completing a configuration starts each model's Python one more time.
            "disable-auto-complete-config": None,
            "grpc-address": "127.0.0.1",
            "grpc-port": self.port,
            "allow-http": "false",
            "allow-metrics": "false",
        }
        flags = [f"--{name}" if value is None else f"--{name}={value}" for name, value in options.items()]
        libraries = [_SITE / "nvidia_pytriton.libs", sysconfig.get_config_var("LIBDIR"), os.getenv("LD_LIBRARY_PATH")]
        environment = {
            "LD_LIBRARY_PATH": os.pathsep.join(str(folder) for folder in libraries if folder),
            "PATH": f"{_HOME / 'bin'}{os.pathsep}{os.environ['PATH']}",  # the backend finds its Python by this alone
        }
        self.spawn([_SERVER / "bin/tritonserver", *flags], environment)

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
