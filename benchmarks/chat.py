"""A turn of conversation over HTTP, with a language model of fixed delay, beside a plain search.

python -m benchmarks.chat [--delay 0.5]
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.measure import COMMAND, heading, reelseek, serving
from benchmarks.random_qwen import captions
from benchmarks.scripted import Scripted
from examples.studio import ball, boat, chart, film, night, snowman, write
from reelseek.text import clock

_VIDEOS, _LINES, _ROUNDS = 20, 150, 40


def make_library(work: Path) -> None:
    """Ten-minute videos with a line of subtitles every four seconds."""
    for number in range(_VIDEOS):
        scene = (ball, boat, chart, night, snowman)[number % 5]
        frames = film((scene, 10 + number), (chart, 4 * _LINES - 10 - number), fps=1)
        path = write(work / f"videos/{number}.mp4", frames, fps=1)
        lines = (" ".join(captions(2, 1000 * number + at)) for at in range(_LINES))
        cues = (f"{n}\n00:{clock(4 * n)},000 --> 00:{clock(4 * n + 3)},000\n{line}.\n" for n, line in enumerate(lines))
        path.with_suffix(".srt").write_text("\n".join(cues), encoding="utf-8")
    reelseek("index", work / "videos", "--library", work / "library")


def turn_ms(client: httpx.Client, **body: object) -> tuple[float, float]:
    """Until the first results, and until the end."""
    began, first, last = time.perf_counter(), 0.0, ""
    with client.stream("POST", "/v1/chat", json=body | {"stream": True}) as response:
        for line in response.iter_lines():
            first = first or time.perf_counter()
            last = line or last
    if json.loads(last.removeprefix("data: "))["degraded"]:
        raise SystemExit(f"a turn was degraded: {last}")
    return 1000 * (first - began), 1000 * (time.perf_counter() - began)


def search_ms(client: httpx.Client, query: str) -> float:
    began = time.perf_counter()
    client.post("/v1/search", json={"query": query}).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def report(client: httpx.Client, model: Scripted, delay_s: float) -> None:
    fresh = (f"{' '.join(captions(2, seed))} {seed}" for seed in range(10**6))  # so that no cache answers
    median = statistics.median
    turn_ms(client, message=next(fresh))

    model.delay_s = delay_s
    pairs = [(search_ms(client, next(fresh)), turn_ms(client, message=next(fresh))[0]) for _ in range(_ROUNDS // 2)]
    plain, first = map(median, zip(*pairs, strict=True))
    print(f"First results: {first:.1f} ms, {first / plain:.2f}x a plain search's {plain:.1f} ms")

    videos = [video["video_id"] for video in client.get("/v1/videos").json()["videos"]]
    one, six = (median(turn_ms(client, message=next(fresh), video_ids=videos[:n])[1] for _ in range(5)) for n in (1, 6))
    print(f"An answer from six videos: {six:.0f} ms, {six / one:.2f}x the {one:.0f} ms from one")

    model.delay_s = 0
    pairs = [(search_ms(client, next(fresh)), turn_ms(client, message=next(fresh))[1]) for _ in range(_ROUNDS)]
    plain, whole = map(median, zip(*pairs, strict=True))
    print(f"A whole turn of nine calls to a model of no delay: {whole - plain:.1f} ms more than the search")


def graph_ms(client: httpx.Client) -> float:
    """With no model, all that a turn adds to its search: routing, the graph, quoting and the checkpoint."""
    fresh = (f"{' '.join(captions(2, seed))} {seed}" for seed in range(10**6))
    turn_ms(client, message=next(fresh), thread_id="long")
    pairs = [
        (search_ms(client, next(fresh)), turn_ms(client, message=next(fresh), thread_id="long")[1])
        for _ in range(_ROUNDS)
    ]
    plain, whole = map(statistics.median, zip(*pairs, strict=True))
    return whole - plain


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=0.5, help="seconds that the model takes for each call")
    parser.add_argument("--work", type=Path, help="keep the library here, for the next run")
    options = parser.parse_args()
    heading("langgraph", "openai")
    with tempfile.TemporaryDirectory() as scratch, Scripted().serving() as model:
        work = options.work or Path(scratch)
        if not (work / "library").exists():
            make_library(work)
        serve = [COMMAND, "serve", "--port", "0", "--json", "--library", work / "library"]
        with serving(serve, {}) as url, httpx.Client(base_url=url, timeout=60) as client:
            print(f"The graph's own cost, with no model: {graph_ms(client):.1f} ms a turn")
        settings = {"llm_url": model.url, "llm_model": "scripted"}
        with serving(serve, settings) as url, httpx.Client(base_url=url, timeout=60) as client:
            report(client, model, options.delay)
