"""Indexing and searching pictures, beside stock transformers with the same weights.

python -m benchmarks.visual QUERIES.jsonl [--clips 80] [--vidxp PYTHON]

Rows: {"kind": "visual", "query", "file"}.
PYTHON is that of an environment with `vidxp[scene]`, a peer, which then takes stock's place.
"""

import argparse
import contextlib
import functools
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import httpx
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.measure import COMMAND, heading, median_s, read_rows, reelseek, seconds, serving
from reelseek.settings import DEFAULT_VISUAL_MODEL

Search = Callable[..., list[str]]
"""The names of the best clips. With `deep`, a system that ranks moments is asked for enough to fill ten clips."""


@contextlib.contextmanager
def stock(clips: list[Path]) -> Iterator[tuple[float, Search]]:
    """Float32, a frame a second, and a clip scores as its best frame. Loading is not timed, and there is no server."""
    model, tokenizer = (kind.from_pretrained(DEFAULT_VISUAL_MODEL) for kind in (AutoModel, AutoTokenizer))

    def embed(clip: Path) -> torch.Tensor:
        with av.open(str(clip)) as container:
            by_second = {int(frame.time): frame for frame in reversed(list(container.decode(video=0)))}
        pixels = np.stack([frame.to_ndarray(width=224, height=224, format="rgb24") for frame in by_second.values()])
        pooled = model.vision_model(torch.from_numpy(pixels).movedim(3, 1) / 127.5 - 1).pooler_output
        return pooled / pooled.norm(dim=1, keepdim=True)

    def search(query: str, deep: bool = False) -> list[str]:
        tokens = tokenizer(query.lower(), padding="max_length", max_length=64, truncation=True, return_tensors="pt")
        vector = model.text_model(tokens.input_ids).pooler_output[0]
        return [clips[at].name for at in np.argsort([-float((frames @ vector).max()) for frames in vectors])[:10]]

    with torch.inference_mode():
        began = time.perf_counter()
        vectors = [embed(clip) for clip in clips]
        yield time.perf_counter() - began, search


@contextlib.contextmanager
def ours(clips: list[Path]) -> Iterator[tuple[float, Search]]:
    """The whole `index` command, start-up included, and search over HTTP."""
    with tempfile.TemporaryDirectory() as work:
        reelseek("index", clips[0], "--channels", "visual", "--library", f"{work}/export")
        took_s = seconds(lambda: reelseek("index", *clips, "--channels", "visual", "--library", f"{work}/library"))
        command = [COMMAND, "serve", "--port", "0", "--json", "--library", f"{work}/library"]
        with serving(command, {}) as url, httpx.Client(base_url=url, timeout=60) as client:

            def search(query: str, deep: bool = False) -> list[str]:
                hits = client.post("/v1/search", json={"query": query}).json()["results"]
                return [Path(hit["path"]).name for hit in hits]

            yield took_s, search


@contextlib.contextmanager
def vidxp(python: str, clips: list[Path]) -> Iterator[tuple[float, Search]]:
    """Its scene search, on the same weights. Loading is not timed, and there is no server."""
    with tempfile.TemporaryDirectory() as work:
        command = [python, "-I", Path(__file__).with_name("vidxp_side.py"), work, *clips]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

            def search(query: str, deep: bool = False) -> list[str]:
                print(json.dumps([query, 100 if deep else 10]), file=peer.stdin, flush=True)
                return json.loads(peer.stdout.readline())

            yield float(peer.stdout.readline()), search


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--clips", type=int, default=80)
    parser.add_argument("--vidxp", metavar="PYTHON")
    arguments = parser.parse_args()
    rows = [row for row in read_rows(arguments.queries) if row["kind"] == "visual"][: arguments.clips]
    clips = [arguments.queries.parent / row["file"] for row in rows]
    heading("torch", "transformers", "openvino")
    times, other = {}, {"VidXP": functools.partial(vidxp, arguments.vidxp)} if arguments.vidxp else {"stock": stock}
    for name, system in {"Reelseek": ours, **other}.items():
        with system(clips) as (index_s, search):
            times[name] = index_s, median_s(functools.partial(search, row["query"]) for row in rows)
            found = [search(row["query"], deep=True) for row in rows]
        recall = [statistics.mean(c.name in names[:k] for c, names in zip(clips, found, strict=True)) for k in (1, 10)]
        print(f"{name:9} index {index_s:.1f} s, query {1e3 * times[name][1]:.1f} ms, R@1 and R@10", np.round(recall, 3))
    print("speed-up: index {:.1f}x, query {:.1f}x".format(*np.divide(times[name], times["Reelseek"])))
