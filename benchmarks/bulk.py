"""Indexing in bulk: how busy the encoder is kept, and what Ray costs on one machine.

python -m stack --no-start -- python -m benchmarks.bulk FOLDER      The namespace keeps Ray's ports off the network.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.measure import heading, reelseek, seconds
from reelseek import Library
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings
from stack.cluster import TOKEN, Node


class Watched(LocalEngine):
    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self.calls: list[tuple[float, float]] = []
        self.frames = 0

    def embed_images(self, model, images):
        began, vectors = time.perf_counter(), super().embed_images(model, images)
        self.calls.append((began, time.perf_counter()))
        self.frames, self.last = self.frames + len(images), (model, images[:1])
        return vectors


def busy(folder: Path, work: Path) -> None:
    engine = Watched(load_settings().model_cache)
    with Library(work, engine=engine) as library:
        whole_s = seconds(lambda: library.index(folder, channels="visual"))
    until, busy_s = 0.0, 0.0
    for began, ended in sorted(engine.calls):
        busy_s, until = busy_s + max(ended - max(began, until), 0), max(until, ended)
    rate, (model, image) = engine.frames / whole_s, engine.last
    alone = 200 / seconds(lambda: engine.embed_images(model, image.repeat(200, 0)))
    print(f"The encoder has work for {busy_s / whole_s:.0%} of the run's {whole_s:.0f} s.")
    print(
        f"It embeds {rate:.1f} frames a second, {rate / alone:.0%} of the {alone:.1f} that it does alone.", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--channels", default="visual,screen", help="for the comparison with Ray")
    folder, channels = vars(parser.parse_args()).values()
    os.environ.update(TOKEN)
    heading("ray", "openvino")
    with tempfile.TemporaryDirectory() as scratch, Node.temporary() as head:
        busy(folder, Path(scratch, "watched"))
        index = "index", folder, "--channels", channels, "--library"
        here_s = seconds(lambda: reelseek(*index, Path(scratch, "here")))
        head.cores = os.cpu_count()
        head.start()
        ray_s = seconds(lambda: reelseek(*index, Path(scratch, "ray"), "--ray", head.url))
    print(f"The command takes {here_s:.1f} s, and {ray_s:.1f} s on a running cluster: {ray_s / here_s - 1:+.0%}.")
