"""The stack beside the embedded library, a plain FastAPI route and its own encoder, in one run.

make stack RUN='.venv/bin/python -m benchmarks.throughput [--segments 100000] [--seconds 20] [--work DIR]'

The segments are those that benchmarks.scale generates. The queries are text, each sent once, through the real encoder.
"""

import argparse
import asyncio
import contextlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import numpy as np

from benchmarks import latency, scale
from benchmarks.measure import COMMAND, heading, serving
from reelseek import Filter, Library
from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.engine.local import LocalEngine
from reelseek.settings import DEFAULT_VISUAL_MODEL
from reelseek.store.catalog import generations
from reelseek.store.catalog import videos as stored
from reelseek.store.opening import open_index
from reelseek.store.vectors import outbox
from reelseek.types import Generation, Reference

CLIENTS, FRAMES, ROUNDS, ALONE = 32, 6, 5, 60
SERVERS = {
    "triton_url": "REELSEEK_TRITON_URL",
    "milvus_uri": "REELSEEK_MILVUS_URI",
    "database_url": "STACK_DATABASE_URL",
}
TEXTS = latency.queries()


def filled(library: Library, segments: int) -> Generation:
    """Generated vectors, filed under the real encoder so that it embeds the queries."""
    encoder = library.engine.describe(DEFAULT_VISUAL_MODEL)
    with library.catalog.write() as connection:
        nothing = Reference(np.zeros(encoder.dimensions), np.empty(0))
        generation = generations.begin(connection, "visual", encoder, nothing)
    if not library.videos(limit=1).videos:
        scale.fill(library, segments // scale.SEGMENTS_PER_VIDEO, FRAMES)
        library.rebuild_vectors()
    return generation


async def one_by_one(urls: Mapping[str, str]) -> dict[str, dict[str, dict[str, float]]]:
    """The servers take turns, so that a slow spell of the machine falls on all."""
    replies = {name: [] for name in urls}
    async with latency.session() as client:
        for _, (name, url), _ in itertools.product(range(1 + ROUNDS), urls.items(), range(ALONE)):
            replies[name].append(await latency.ask(client, url, next(TEXTS), time.perf_counter()))
    if failed := {reply.outcome for some in replies.values() for reply in some} - {"ok"}:
        raise SystemExit(f"searches ended as: {failed}")
    return {name: latency.quantiles(some[ALONE:]) for name, some in replies.items()}


async def sustained(call: Callable[[str], Awaitable[object]], seconds: float) -> float:
    """Calls a second, from clients that each make the next when the last is answered."""

    async def client(until: float) -> int:
        count = 0
        while time.perf_counter() < until:
            await call(next(TEXTS))
            count += 1
        return count

    await asyncio.gather(*(client(time.perf_counter() + 2) for _ in range(CLIENTS)))
    began = time.perf_counter()
    return sum(await asyncio.gather(*(client(began + seconds) for _ in range(CLIENTS)))) / (time.perf_counter() - began)


async def searches(url: str, seconds: float) -> float:
    async def search(text: str) -> None:
        if (reply := await latency.ask(client, url, text, time.perf_counter())).outcome != "ok":
            raise SystemExit(f"a search ended as: {reply.outcome}")

    async with latency.session() as client:
        return await sustained(search, seconds)


async def vectors(engine, generation: Generation, seconds: float) -> float:
    return await sustained(lambda text: asyncio.wrap_future(engine.start_query(generation.encoder, text)), seconds)


def filtered_recall(library: Library, generation: Generation, videos: int) -> float:
    """The share of a video's exact ten nearest segments that the index gives under a filter to that video."""
    shares = []
    with contextlib.closing(open_index(library.catalog, library.settings)) as index:
        for video in np.random.default_rng(3).integers(videos, size=200).tolist():
            vector = library.engine.embed_query(DEFAULT_VISUAL_MODEL, text := next(TEXTS))
            with library.catalog.read() as connection:
                only = stored.matching(connection, WHOLE_LIBRARY.narrowed(video_ids=[str(video)]), Filter())
                own = outbox.vectors_of(connection, generation, only)
            exact = own.keys[np.argsort(-(own.values.astype(np.float32) @ vector))[:10]]
            is_found = [hit.video_id for hit in library.search(text, video_ids=[str(video)]).results] == [str(video)]
            shares.append(is_found * np.isin(exact, index.search(generation, vector, 10, only)[0]).mean())
    return statistics.mean(shares)


def run(servers: Mapping[str, str], segments: int, seconds: float, work: Path) -> None:
    folders = {"embedded": work / f"embedded-{segments}", "stack": work / "stack"}
    serve = [COMMAND, "serve", "--port", "0", "--json", "--library"]
    with Library(folders["embedded"]) as embedded:
        filled(embedded, segments)
    with Library(folders["stack"], **servers) as stack, contextlib.ExitStack() as running:
        generation = filled(stack, segments)
        urls = {
            name: running.enter_context(serving([*serve, folder], servers if name == "stack" else {}))
            for name, folder in folders.items()
        }
        alone = asyncio.run(one_by_one(urls))
        for name, stages in alone.items():
            print(f"{name}, one client, p50 in ms:", ", ".join(f"{s} {ms['p50']:.1f}" for s, ms in stages.items()))
        print(
            f"the stack adds {alone['stack']['client']['p50'] - alone['embedded']['client']['p50']:.1f} ms", flush=True
        )

        rates = {name: asyncio.run(searches(url, seconds)) for name, url in urls.items()}
        engines = {"encoder in Triton": stack.engine, "encoder in process": LocalEngine(stack.settings.model_cache)}
        encoders = {name: asyncio.run(vectors(engine, generation, seconds)) for name, engine in engines.items()}
        with contextlib.closing(open_index(stack.catalog, stack.settings)) as index:
            rival = [
                sys.executable,
                "-m",
                "benchmarks.stock_api",
                servers["milvus_uri"],
                index.collection(generation).name,
            ]
        with serving(rival, {}) as url:
            rates["stock"] = asyncio.run(searches(url, seconds))
        print(f"{CLIENTS} clients, a second:", ", ".join(f"{n} {rate:.1f}" for n, rate in (rates | encoders).items()))
        share = rates["stack"] / max(encoders.values())
        print(f"the stack gives {rates['stack'] / rates['stock']:.1f}x stock, and {share:.0%} of the quicker encoder")
        print(f"recall in one video: {filtered_recall(stack, generation, segments // scale.SEGMENTS_PER_VIDEO):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=20, help="for each rate")
    parser.add_argument("--work", type=Path, help="keeps the embedded library for the next run")
    arguments = parser.parse_args()
    if not all(variable in os.environ for variable in SERVERS.values()):
        parser.error("the servers are not running. Run this with `make stack RUN=…`")
    servers = {name: os.environ.pop(variable) for name, variable in SERVERS.items()}
    heading("tritonclient", "pymilvus", "psycopg", "openvino", "torch", "transformers")
    with tempfile.TemporaryDirectory() as scratch:
        run(servers, arguments.segments, arguments.seconds, arguments.work or Path(scratch))
