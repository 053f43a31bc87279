"""Latency by stage against offered rate, for a running server.

python -m benchmarks.latency [URL] [--rates 5 10 20 40] [--seconds 20] [--out latency]

The load is open: searches leave at random times, whether or not earlier ones are answered, and each is timed from when
it was due. No query is sent twice, so the cache of query vectors is of no help. REELSEEK_API_KEY is sent if it is set.
"""

import argparse
import asyncio
import json
import os
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import numpy as np

SUBJECTS = ("a child", "two dogs", "an old man", "a chef", "a crowd", "a red car", "a teacher", "a band", "a heron")
DEEDS = ("dancing", "running", "talking", "waiting", "playing", "turning around", "being filmed", "falling over")
PLACES = ("on a beach", "in a kitchen", "at night", "in the snow", "on stage", "near a bridge", "in a classroom")
QUANTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99}


@dataclass(frozen=True)
class Reply:
    outcome: str
    """`ok`, `degraded`, a status, or why there was none."""
    times_ms: dict[str, float]
    """The server's stages, and `client` for the whole."""


def queries() -> Iterator[str]:
    """The same scenes in every run, each with a number that an earlier run is unlikely to have used."""
    scenes, first = random.Random(0), random.randrange(10**9)
    for number in range(first, first + 10**9):
        yield f"{scenes.choice(SUBJECTS)} {scenes.choice(DEEDS)} {scenes.choice(PLACES)}, take {number}"


def session() -> aiohttp.ClientSession:
    key = os.environ.get("REELSEEK_API_KEY")
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
        headers={"Authorization": f"Bearer {key}"} if key else None,
        timeout=aiohttp.ClientTimeout(60),
    )


async def ask(client: aiohttp.ClientSession, url: str, query: str, due: float) -> Reply:
    try:
        async with client.post(f"{url}/v1/search", json={"query": query}) as reply:
            body = await reply.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        return Reply(type(error).__name__, {})
    took_ms = 1e3 * (time.perf_counter() - due)
    if reply.status != 200:
        return Reply(str(reply.status), {})
    stages = (part.strip().partition(";dur=") for part in reply.headers.get("Server-Timing", "").split(","))
    times_ms = {stage: float(ms) for stage, _, ms in stages if ms} | {"client": took_ms}
    return Reply("degraded" if json.loads(body).get("degraded") else "ok", times_ms)


def quantiles(replies: Sequence[Reply]) -> dict[str, dict[str, float]]:
    """Over the whole answers alone, since a refusal is quick."""
    whole = [reply.times_ms for reply in replies if reply.outcome == "ok"]
    return {
        stage: {
            name: round(float(np.quantile([t.get(stage, 0) for t in whole], at)), 2) for name, at in QUANTILES.items()
        }
        for stage in dict.fromkeys(stage for times_ms in whole for stage in times_ms)
    }


async def offer(url: str, rate: float, seconds: float, texts: Iterator[str]) -> dict:
    offsets_s = np.sort(np.random.default_rng(0).uniform(0, seconds, max(round(rate * seconds), 1)))
    async with session() as client:
        began, sent = time.perf_counter(), []
        for due in (began + offsets_s).tolist():
            await asyncio.sleep(due - time.perf_counter())
            # The loop's clock is coarse, and may wake this a little early.
            sent.append(asyncio.create_task(ask(client, url, next(texts), min(due, time.perf_counter()))))
        replies = await asyncio.gather(*sent)
    outcomes = Counter(reply.outcome for reply in replies)
    answered = round(outcomes["ok"] / max(time.perf_counter() - began, seconds), 1)
    return {"offered": rate, "answered": answered, "outcomes": outcomes, "ms": quantiles(replies)}


def table(runs: Sequence[dict]) -> str:
    """In Markdown, with a column for each rate."""
    stages = dict.fromkeys(stage for run in runs for stage in run["ms"])
    rows = [
        ["Offered a second", *(f"{run['offered']:g}" for run in runs)],
        ["---"] * (len(runs) + 1),
        ["Answered a second", *(f"{run['answered']:g}" for run in runs)],
        ["Outcomes", *(", ".join(f"{n} {outcome}" for outcome, n in run["outcomes"].items()) for run in runs)],
    ]
    for stage in stages:
        cells = (" / ".join(f"{ms:.1f}" for ms in run["ms"].get(stage, {}).values()) for run in runs)
        rows.append([f"{stage}, p50 / p95 / p99 in ms", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(runs: Sequence[dict], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 4), layout="constrained")
    panels = figure.subplots(1, len(QUANTILES), sharey=True)
    for panel, name in zip(panels, QUANTILES, strict=True):
        for stage in dict.fromkeys(stage for run in runs for stage in run["ms"] if stage != "total"):
            points = [(run["offered"], run["ms"][stage][name]) for run in runs if stage in run["ms"]]
            panel.plot(*zip(*points, strict=True), "k-o" if stage == "client" else ".-", label=stage)
        panel.set(title=name, xlabel="searches offered a second", yscale="log")
    panels[0].set_ylabel("ms")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


async def main(url: str, rates: Sequence[float], seconds: float, out: Path) -> None:
    texts = queries()
    async with session() as client:
        if (first := await ask(client, url, next(texts), time.perf_counter())).outcome != "ok":
            raise SystemExit(f"a first search gave: {first.outcome}. Check the URL, the key and the server's /readyz.")
    runs = [await offer(url, rate, seconds, texts) for rate in rates]
    print(table(runs))
    out.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{out}.json").write_text(json.dumps(runs, indent=1))
    plot(runs, Path(f"{out}.png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
    parser.add_argument("--rates", type=float, nargs="+", default=[5, 10, 20, 40], help="searches a second")
    parser.add_argument("--seconds", type=float, default=20, help="at each rate")
    parser.add_argument("--out", type=Path, default=Path("latency"), help="writes OUT.json and OUT.png")
    arguments = parser.parse_args()
    if min(*arguments.rates, arguments.seconds) <= 0:
        parser.error("--rates and --seconds must be more than 0")
    typed = arguments.url.strip().rstrip("/").removesuffix("/v1/search")
    asyncio.run(main(typed if "://" in typed else f"http://{typed}", arguments.rates, arguments.seconds, arguments.out))
