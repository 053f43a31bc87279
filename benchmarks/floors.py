"""Indexing with every default channel beside its floor, at a usual size and at ten times that.

python -m benchmarks.floors [lecture] [phone] [clips] [--times 1 10] [--work DIR]

Each run is a new process, and its time includes loading the models. The floor is the sum of two parts, since both use
the same cores: the run's calls to the models, made again with nothing else going on; and decoding the packets that it
decoded, each once. Both are timed on a sample. Under `make stack`, the servers are used.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av

from benchmarks import inputs
from benchmarks.measure import heading, new_database, seconds
from reelseek import Library
from reelseek.engine.opening import open_engine
from reelseek.media.looks import sights
from reelseek.settings import load_settings

SIZES = {"lecture": (12, "minutes"), "phone": (15, "s"), "clips": (500, "files")}
MODELS = ("embed_images", "embed_passages", "embed_sounds", "find_text", "read_text", "find_speech", "transcribe")
SAMPLE = {"transcribe": 2, "find_speech": 2, "embed_sounds": 4}


def recording(engine, counts: Counter, kept: dict[str, list]):
    """Counts each model's calls, and keeps an even sample of them."""
    chance = random.Random(0)

    def recorded(name, call):
        def record(*arguments):
            counts[name] += 1
            if len(kept[name]) < (most := SAMPLE.get(name, 40)):
                kept[name].append((call, arguments))
            elif (at := chance.randrange(counts[name])) < most:
                kept[name][at] = call, arguments
            return call(*arguments)

        return record

    for name in MODELS:
        setattr(engine, name, recorded(name, getattr(engine, name)))
    return engine


def side_by_side_s(calls: list) -> float:
    """Two at a time, so that a call too small to fill the cores does not raise the floor."""
    with ThreadPoolExecutor(2) as pool:
        return seconds(lambda: list(pool.map(lambda call: call[0](*call[1]), calls)))


def decoding_s(path: Path, *, longest_s: float = 120) -> float:
    """The frames that indexing looks at, not scaled, and all the sound."""
    with av.open(str(path)) as container:
        whole_s = container.duration / 1e6
        began = time.perf_counter()
        next((one for one in sights(path, max_gap_s=2.5) if one.time_s > longest_s), None)
        next((one for one in container.decode(audio=0) if one.time > longest_s), None) if container.streams.audio else 0
    return (time.perf_counter() - began) * max(whole_s / longest_s, 1)


def measured(path: Path) -> dict:
    counts, kept, steps = Counter(), defaultdict(list), {}
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        settings = load_settings(library=folder, database_url=new_database())
        with Library(settings, engine=recording(open_engine(settings), counts, kept)) as library:
            report = library.index(path, progress=lambda step, *_: steps.setdefault(step, time.perf_counter()))
            ended, peak_gb = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            again_s = seconds(lambda: library.index(path))
    if report.failed:
        raise SystemExit(report.failed[0])
    files = sorted(path.rglob("*.mp4")) if path.is_dir() else [path]
    some = [(decoding_s, [file]) for file in files[:100]]
    floor = {name: side_by_side_s(calls) * counts[name] / len(calls) for name, calls in kept.items()}
    floor["decoding"] = (side_by_side_s(some) if some[1:] else decoding_s(path)) * len(files) / len(some)
    ends = [*list(steps.values())[1:], ended]
    steps_s = {step: end - start for (step, start), end in zip(steps.items(), ends, strict=True)}
    return {"took_s": ended - began, "peak_gb": peak_gb, "again_s": again_s, "steps": steps_s, "floor": floor}


def listed(times_s: dict[str, float]) -> str:
    return ", ".join(f"{name} {time_s:.1f}" for name, time_s in times_s.items())


if __name__ == "__main__":
    if path := os.environ.get("FLOORS_OF"):
        sys.exit(print(json.dumps(measured(Path(path)))))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(SIZES))
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--work", type=Path, help="keeps the inputs for the next run")
    given = parser.parse_args()
    heading("av", "openvino", "ctranslate2")
    with tempfile.TemporaryDirectory() as scratch:
        for kind, times in ((kind, times) for kind in given.kinds for times in given.times):
            size, unit = SIZES[kind]
            own = os.environ | {"FLOORS_OF": str(getattr(inputs, kind)(given.work or Path(scratch), size * times))}
            run = json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.floors"], env=own))
            floor_s = sum(run["floor"].values())
            print(
                f"{kind}, {size * times} {unit}: {run['took_s']:.1f} s, floor {floor_s:.1f} s,",
                f"{run['took_s'] / floor_s:.2f}x; {run['peak_gb']:.2f} GB; unchanged, {run['again_s']:.2f} s",
                f"\n  steps: {listed(run['steps'])}\n  floor: {listed(run['floor'])}",
                flush=True,
            )
