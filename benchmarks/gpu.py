"""Qwen2-VL's tuned forward pass beside stock transformers, on random weights at the real shapes.

python benchmarks/gpu.py [--tiny] [--sizes 2B 7B]
"""

import argparse
import gc
import importlib.util
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path[:1] = [str(ROOT / folder) for folder in ("", "inference", "orchestrator")]  # so that nothing need be installed

import numpy as np  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

from benchmarks import random_qwen  # noqa: E402
from reelseek_inference.device import DEVICE, DTYPE  # noqa: E402
from reelseek_inference.qwen.embedder import Embedder  # noqa: E402
from reelseek_inference.qwen.prompts import Prompter  # noqa: E402
from reelseek_inference.qwen.recipe import Recipe, published  # noqa: E402
from reelseek_inference.qwen.stock import Stock  # noqa: E402
from reelseek_inference.qwen.tuned import Tuned  # noqa: E402
from reelseek_inference.runtimes import decoded_codecs  # noqa: E402

ROWS = {"one query": 60, "queries a second, batch 64": 30, "a 48-frame video at 448x252": 12}
"""With the number of inputs timed. Each is used once."""


def timed(run: Callable[..., np.ndarray], inputs: Sequence[object]) -> tuple[float, np.ndarray]:
    """The median milliseconds until the vectors are on the host, and the vectors. A first round warms up."""
    vectors, times_ms = np.concatenate([run(given) for given in inputs]), []
    for given in inputs:
        began = time.perf_counter()
        run(given)
        times_ms.append(1000 * (time.perf_counter() - began))
    return statistics.median(times_ms), vectors


def loads(tiny: bool) -> list[list]:
    def queries(count: int, seed: int) -> list[str]:
        return [" ".join(random_qwen.captions(3 + at % 3, 1000 * seed + at)) for at in range(seed, seed + count)]

    one, many, videos = (2, 2, 2) if tiny else ROWS.values()
    return [
        [queries(1, seed) for seed in range(one)],
        [queries(64, seed) for seed in range(many)],
        list(torch.randint(256, (videos, 48, 252, 448, 3), dtype=torch.uint8, device=DEVICE)),
    ]


def prompter_for(name: str) -> Prompter:
    return Prompter(random_qwen.tokenizer(), Recipe(**published(name, "qwen2_vl")), "qwen2_vl")


@torch.inference_mode()
def compare(size: str, inputs: list[list]) -> tuple[list[tuple[float, float, float]], Embedder]:
    """For each row: stock's milliseconds, ours, and the least cosine between the two."""
    with DEVICE:
        model = random_qwen.model(size, dtype=DTYPE)
    prompter = prompter_for("gme")
    stock = Stock(model, prompter)

    def prompts(given):
        return prompter.texts(given) if isinstance(given, list) else [prompter.clip(given, range(len(given)))]

    # Stock is handed its tokens and patches ready on the GPU. Ours are made inside the time.
    ready = [[stock.inputs(prompts(given)) for given in load] for load in inputs]
    theirs = [timed(lambda given: stock.run(given).cpu().numpy(), load) for load in ready]
    del ready
    embedder = Embedder(prompter, Tuned(model, prompter))
    ours = [timed(lambda given: embedder.embed(prompts(given)), load) for load in inputs]
    return [(a[0], b[0], float((a[1] * b[1]).sum(1).min())) for a, b in zip(theirs, ours, strict=True)], embedder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a tiny model and a short video, which a CPU can run")
    parser.add_argument("--sizes", nargs="+", choices=["2B", "7B"], default=["2B", "7B"])
    options = parser.parse_args()
    if DEVICE.type != "cuda" and not options.tiny:
        parser.error("there is no GPU with bf16 here. --tiny runs on a CPU.")
    began, sizes = time.perf_counter(), ["tiny"] if options.tiny else options.sizes
    torch.manual_seed(0)
    inputs, columns, decoding = loads(options.tiny), [], []
    for size in sizes:
        column, embedder = compare(size, inputs)
        columns.append(column)
        if size != "7B" and decoded_codecs("torch") and importlib.util.find_spec("av"):
            from benchmarks.decoding import real_time_rows

            decoding = real_time_rows(embedder, tiny=options.tiny)
        del embedder
        torch.compiler.reset()
        gc.collect()
        print(f"{size} done after {time.perf_counter() - began:.0f} s", file=sys.stderr)

    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU"
    print(f"{name}, {DTYPE}; torch {torch.__version__}, transformers {transformers.__version__}\n")
    print(f"| Against stock transformers | {' | '.join(sizes)} |\n|---|{'---|' * len(sizes)}")
    for row, cells in zip(ROWS, zip(*columns, strict=True), strict=True):
        amount = (lambda ms: f"{64_000 / ms:,.0f}") if "second" in row else (lambda ms: f"{ms:.1f} ms")
        texts = (f"{theirs / ours:.2f}x: {amount(ours)} against {amount(theirs)}" for theirs, ours, _ in cells)
        print(f"| {row} | {' | '.join(texts)} |")
    print(f"| least cosine to stock's vectors | {' | '.join(f'{min(c for *_, c in col):.4f}' for col in columns)} |\n")
    print(*decoding or ["Decoding was not measured: it needs DALI, PyAV and the 2B size."], sep="\n")


if __name__ == "__main__":
    main()
