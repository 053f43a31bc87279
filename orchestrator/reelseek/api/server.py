"""Binding an address and serving on it."""

import contextlib
import gc
import socket
from collections.abc import Iterable
from pathlib import Path

import uvicorn

from reelseek.api.app import create_app
from reelseek.api.guard import is_loopback, needs_keys
from reelseek.api.logs import log_as_json
from reelseek.errors import ReelseekError, UsageError
from reelseek.library import Library


def listen(library: Library, host: str, port: int) -> socket.socket:
    if not is_loopback(host) and not needs_keys(library):
        raise UsageError(
            f"other machines could reach {host}. Set REELSEEK_API_KEY to a secret, make a key with "
            "`reelseek keys add`, or serve on 127.0.0.1."
        )
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from error


def serve(library: Library, listener: socket.socket, roots: Iterable[Path]) -> None:
    """Until SIGINT or SIGTERM."""
    log_as_json(library.settings.log_level)
    with contextlib.suppress(ReelseekError):  # /readyz reports it, and searches answer as far as they can
        library.warm_up()
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A paused player holds its stream open, and would hold up a stop for ever.
    config = uvicorn.Config(create_app(library, roots), log_config=None, access_log=False, timeout_graceful_shutdown=10)
    server = uvicorn.Server(config)
    # A search makes thousands of short-lived tuples, and each 700 would set off a collection that frees none.
    gc.freeze()
    gc.set_threshold(20_000)
    server.run([listener])
