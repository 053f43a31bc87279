"""A server as a child process: starting it, waiting for it, and ending it."""

import contextlib
import functools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil

INSTALLS = Path(__file__).resolve().parent.parent / ".stack"

_START_S = 240
_STOP_S = 10
# The kernel ends a server when the thread that started it ends, so one that lasts as long as this process starts all.
_PARENT = ThreadPoolExecutor(1)


class StackError(Exception):
    """A server cannot be installed or started."""


class Server(ABC):
    """Its port, and its data in `folder`, outlast a restart."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, free_port()
        self.process: subprocess.Popen[Any] | None = None
        self.log = folder / "server.log"

    @classmethod
    @abstractmethod
    def install(cls) -> None:
        """Fetch what is missing, into INSTALLS. This is the only step that has a network."""

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def launch(self) -> None:
        """Write the configuration and call `spawn`."""

    @abstractmethod
    def is_ready(self) -> bool:
        """An OSError counts as no."""

    @classmethod
    @contextlib.contextmanager
    def temporary(cls) -> Iterator[Self]:
        """Not yet started, in a folder that goes with it."""
        with tempfile.TemporaryDirectory(prefix=f"reelseek-{cls.__name__.lower()}-") as folder:
            server = cls(Path(folder))
            try:
                yield server
            finally:
                server.stop()

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> None:
        """Returns when the server is ready. One that is running is left as it is."""
        if not self.is_running:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.launch()
        give_up = time.monotonic() + _START_S
        while self.is_running and time.monotonic() < give_up:
            with contextlib.suppress(OSError):
                if self.is_ready():
                    return
            time.sleep(0.1)
        self.kill()
        said = self.log.read_text(errors="replace")[-4000:]
        raise StackError(f"{type(self).__name__} did not start. Its log ends:\n{said}")

    def spawn(self, command: Sequence[object], environment: Mapping[str, str], **options: Any) -> None:
        """Run `command` in `folder`, with `environment` added to ours. Ctrl-C does not reach it."""
        with self.log.open("ab") as log:
            start = functools.partial(
                subprocess.Popen,
                ["setpriv", "--pdeathsig", "KILL", *map(str, command)],
                cwd=self.folder,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
            self.process = _PARENT.submit(start).result()

    def kill(self) -> None:
        """As in a crash: nothing gets to save its state."""
        self._end(signal.SIGKILL)

    def stop(self) -> None:
        self._end(self.stop_signal)

    def send(self, number: signal.Signals) -> None:
        """Signal the server and its children. SIGSTOP makes it hang, and SIGCONT go on."""
        send_all(family(self.process), number)

    def _end(self, number: signal.Signals) -> None:
        if not (self.process and (members := family(self.process))):
            return
        if number != signal.SIGKILL:
            self.process.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_S)
        send_all(members, signal.SIGKILL)
        self.process.wait()
        psutil.wait_procs(members[1:], _STOP_S)  # PostgreSQL will not start while one of them holds its memory


def install_from_conda_forge(package: str, folder: Path) -> None:
    if not shutil.which("micromamba"):
        raise StackError(f"{package} comes from conda-forge. Install micromamba, and put it on PATH.")
    subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package], check=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def family(process: subprocess.Popen[bytes] | None) -> list[psutil.Process]:
    """A running process, then its descendants. PostgreSQL's leave its process group."""
    with contextlib.suppress(psutil.NoSuchProcess):
        if process and process.poll() is None:
            head = psutil.Process(process.pid)
            return [head, *head.children(recursive=True)]
    return []


def send_all(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
