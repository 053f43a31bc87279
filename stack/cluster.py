"""A Ray cluster on this machine: a head, and a worker node that can be killed."""

import secrets
import signal
import sys
from pathlib import Path

from stack.server import Server, free_port

TOKEN = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
"""What a driver needs in its environment too."""


class Node(Server):
    stop_signal = signal.SIGKILL  # it has no state

    head: Node | None = None
    cores = 1

    @classmethod
    def install(cls) -> None:
        """It comes with the `ray` extra."""

    @property
    def url(self) -> str:
        return f"127.0.0.1:{self.port}"

    def launch(self) -> None:
        role = (
            [f"--address={self.head.url}"]
            if self.head
            else ["--head", f"--port={self.port}", "--include-dashboard=false", f"--temp-dir={self.folder}"]
        )
        ports = [f"--dashboard-agent-listen-port={free_port()}"]
        options = ["--node-ip-address=127.0.0.1", f"--num-cpus={self.cores}", "--object-store-memory=200000000"]
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            "--disable-usage-stats",
            *role,
            *ports,
            *options,
        ]
        self.spawn(command, {"PYTHONUNBUFFERED": "1", **TOKEN})

    def is_ready(self) -> bool:
        return "Ray runtime started" in self.log.read_text(errors="replace")
