"""Run a command beside real servers, in a network namespace with only loopback, and return its status."""

import argparse
import contextlib
import importlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from reelseek.engine.local import LocalEngine
from reelseek.errors import ReelseekError
from reelseek.settings import load_settings
from stack import isolation
from stack.server import Server, StackError, family, send_all

# The database is not set for the command, since one database is one library whatever `--library` says.
_VARIABLES = {"triton": "REELSEEK_TRITON_URL", "milvus": "REELSEEK_MILVUS_URI", "postgres": "STACK_DATABASE_URL"}
_FOR_TESTS = "seaweed"
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    parser = argparse.ArgumentParser("python -m stack", description=__doc__)
    parser.add_argument("--only", default=",".join(_VARIABLES), metavar="SERVERS", help="default: %(default)s")
    parser.add_argument("--no-start", action="store_true", help="install and isolate, for a command that starts them")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    names = arguments.only.lower().replace(",", " ").split()
    if unknown := set(names) - set(_VARIABLES):
        parser.error(f"there is no server called {unknown.pop()!r}. The servers are {', '.join(_VARIABLES)}.")
    names += [_FOR_TESTS] if arguments.no_start else []
    kinds = {name: getattr(importlib.import_module(f"stack.{name}"), name.title()) for name in names}
    if not arguments.inside:
        _fetch_models()
        for kind in kinds.values():
            kind.install()
        isolation.enter([sys.executable, "-m", "stack", "--inside", *sys.argv[1:]])
    isolation.raise_loopback()
    os.environ["HF_HUB_OFFLINE"] = "1"
    for number in _STOPS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    return _run(arguments.command, {} if arguments.no_start else kinds)


def _fetch_models() -> None:
    settings = load_settings()
    engine = LocalEngine(settings.model_cache)
    for model in settings.models:
        engine.describe(model)


def _run(command: Sequence[str], kinds: Mapping[str, type[Server]]) -> int:
    with contextlib.ExitStack() as cleanup:
        servers = {name: cleanup.enter_context(kind.temporary()) for name, kind in kinds.items()}
        cleanup.callback(lambda: [signal.signal(number, signal.SIG_IGN) for number in _STOPS])  # a second Ctrl-C
        for server in servers.values():
            server.launch()
        for server in servers.values():
            server.start()
        urls = {_VARIABLES[name]: server.url for name, server in servers.items()}
        with subprocess.Popen(command, env={**os.environ, **urls}) as process:
            for number in _STOPS:
                signal.signal(number, lambda number, _: _pass_on(process, number))
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _pass_on(process: subprocess.Popen[bytes], number: int) -> None:
    """A terminal sends Ctrl-C to the command too, which then gets to end in its own way while its servers are up."""
    if number != signal.SIGINT:
        send_all(family(process), number)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (StackError, ReelseekError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"stack: {error}")
