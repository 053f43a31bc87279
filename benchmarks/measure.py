"""What the benchmarks share: running the command, timing, and saying where the figures come from."""

import contextlib
import json
import os
import platform
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import httpx

COMMAND = str(Path(sys.executable).with_name("reelseek"))


def heading(*packages: str) -> None:
    cpuinfo = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = next((line.split(": ")[1] for line in cpuinfo.splitlines() if "model name" in line), platform.processor())
    print(f"{name}, {os.cpu_count()} cores, bf16: {'bf16' in cpuinfo};", *(f"{p} {version(p)}" for p in packages))


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def median_s(calls: Iterable[Callable[[], object]]) -> float:
    return statistics.median(map(seconds, calls))


def reelseek(*words: object) -> str:
    return subprocess.run([COMMAND, *map(str, words)], stdout=subprocess.PIPE, text=True, check=True).stdout


def read_rows(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@contextlib.contextmanager
def serving(command: Sequence[object], settings: Mapping[str, str]) -> Iterator[str]:
    variables = os.environ | {f"REELSEEK_{name.upper()}": value for name, value in settings.items()}
    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=variables
    ) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            while httpx.get(f"{url}/readyz", timeout=60, trust_env=False).status_code == 503:
                time.sleep(1)  # Milvus may still be loading
            yield url
        finally:
            server.terminate()


def new_database() -> str | None:
    """Under `make stack`, the URL of an empty database."""
    if not (url := os.environ.get("STACK_DATABASE_URL")):
        return None
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {(name := f'b{uuid.uuid4().hex}')}")
    return urlsplit(url)._replace(path=name).geturl()
