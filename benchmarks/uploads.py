"""A server's memory during a large upload, and its searches during indexing.

python -m benchmarks.uploads FOLDER [--gb 2]

FOLDER should hold a few minutes of work, with speech. Searches are unique, and come one at a time, five a second.
"""

import argparse
import os
import shutil
import tempfile
import threading
import time
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import latency
from benchmarks.measure import COMMAND, heading, seconds, serving

EXAMPLES = Path(__file__).parents[1] / "examples"
TEXTS = latency.queries()


def padded(path: Path, size: int) -> Path:
    """A valid MP4 file, most of which is a box that players skip."""
    with shutil.copy(EXAMPLES / "reel.mp4", path).open("ab") as file:
        file.write((1).to_bytes(4) + b"free" + (size + 16).to_bytes(8))
        block = os.urandom(1_000_000)
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return path


def ended(client: httpx.Client, job: dict) -> bool:
    return client.get(f"/v1/jobs/{job['job_id']}").json()["state"] not in ("queued", "running")


def upload(client: httpx.Client, server: psutil.Process, work: Path, gb: float) -> None:
    began = time.perf_counter()
    path = padded(work / "large.mp4", round(gb * 1000) * 1_000_000)
    floor_s, sizes, sent = time.perf_counter() - began, [server.memory_info().rss], threading.Event()

    def watch() -> None:
        while not sent.wait(0.02):
            sizes.append(server.memory_info().rss)

    threading.Thread(target=watch).start()
    began = time.perf_counter()
    with path.open("rb") as file:
        job = client.post("/v1/videos", files={"file": file}).raise_for_status().json()
    sent.set()
    print(f"upload of {gb} GB: {time.perf_counter() - began:.1f} s; writing it to the disk alone: {floor_s:.1f} s")
    print(f"  the server's memory: {sizes[0] / 1e6:.0f} MB before, at most {max(sizes) / 1e6:.0f} MB during")
    while not ended(client, job):
        time.sleep(0.2)
    print("  its job:", client.get(f"/v1/jobs/{job['job_id']}").json()["state"])


def searched(client: httpx.Client) -> float:
    took_s = seconds(lambda: client.post("/v1/search", json={"query": next(TEXTS)}).raise_for_status())
    time.sleep(max(0.2 - took_s, 0))
    return 1e3 * took_s


def contention(client: httpx.Client, folder: Path) -> None:
    times = {"idle, before": [searched(client) for _ in range(120)][20:], "during indexing": []}
    job = client.post("/v1/jobs", json={"path": str(folder)}).raise_for_status().json()
    while not ended(client, job):
        times["during indexing"].append(searched(client))
    times["idle, after"] = [searched(client) for _ in range(100)]
    for name, some in times.items():
        print(f"{len(some)} searches, {name}: p50 {np.median(some):.1f} ms, p95 {np.quantile(some, 0.95):.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--gb", type=float, default=2)
    given = parser.parse_args()
    heading("reelseek")
    with tempfile.TemporaryDirectory() as work:
        command = [COMMAND, "serve", EXAMPLES, "--root", given.folder, "--port", 0, "--json", "--library", work]
        with serving(command, {}) as url, httpx.Client(base_url=url, timeout=600) as client:
            upload(client, psutil.Process().children()[0], Path(work), given.gb)
            contention(client, given.folder)
