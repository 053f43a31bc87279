"""From a file to vectors, through the chunks and the DALI pipeline that indexing uses. Part of gpu.py."""

import statistics
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from reelseek.channels.footage import OnGrid
from reelseek.media.probe import probe
from reelseek.types import Coded, Encoder
from reelseek_inference.footage import embed_footage
from reelseek_inference.runtimes import decoded_codecs

_FPS, _GROUP, _INTERVAL_S = 30, 60, 2.0


class InProcess:
    """The two calls of an engine, over a model that is on no disk."""

    def __init__(self, embedder, *, dali: bool) -> None:
        self._embedder, self._dali = embedder, dali

    def decodes(self, model):
        return decoded_codecs("torch") if self._dali else []

    def embed_footage(self, model, frames, times_s, window):
        if isinstance(frames, Coded) != self._dali:
            raise RuntimeError("the video did not go to the decoder that is being timed")
        return embed_footage(self._embedder, vars(frames) if self._dali else frames, times_s, window)


def write_video(path: Path, codec: str, size: tuple[int, int], *, groups: int, repeats: int) -> Path:
    """A pan over a detailed picture at 8 Mbit/s for 1080p, encoded once and repeated. No two samples are alike."""
    (width, height), random = size, np.random.default_rng(0)
    layers = (Image.fromarray(random.integers(256, size=(n, 2 * n, 3), dtype=np.uint8)) for n in (12, 60, 400))
    wide = sum(np.asarray(layer.resize((2 * width, height), Image.Resampling.BICUBIC)) // 3 for layer in layers)
    options = {"g": str(_GROUP), "keyint_min": str(_GROUP), "sc_threshold": "0", "preset": "fast", "cpu-used": "8"}
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, _FPS, options, width=width, height=height, bit_rate=4 * width * height)
        count, packets = groups * _GROUP, []
        for at in range(count):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(wide[:, at * width // count :][:, :width]))
            frame.pts = at
            packets += stream.encode(frame)
        packets += stream.encode()
        for shift in range(0, repeats * count, count):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts, copy.time_base = packet.pts + shift, packet.dts + shift, Fraction(1, _FPS)
                copy.stream, copy.is_keyframe = stream, packet.is_keyframe
                container.mux(copy)
    return path


def real_time(on_grid: OnGrid, path: Path, rounds: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        media = probe(path)
        vectors, _ = on_grid.embed(path, media, lambda time_s: None)
        if len(vectors) != round(media.duration_s / _INTERVAL_S):
            raise RuntimeError(f"{len(vectors)} vectors for {media.duration_s} s: frames were dropped")
        return media.duration_s / (time.perf_counter() - began)

    once()
    return statistics.median(once() for _ in range(rounds))


def real_time_rows(embedder, *, tiny: bool) -> list[str]:
    codec, size, groups, repeats = ("libvpx-vp9", (320, 180), 2, 3) if tiny else ("libx264", (1920, 1080), 5, 60)
    encoder = Encoder("random", "qwen2-vl", "", 0, embedder.prompter.recipe.image_side, 28)
    what = f"{groups * repeats * _GROUP // _FPS} s of {size[1]}p {'VP9' if tiny else 'H.264'}"
    rows = [f"| File to vectors, {what}, one frame in 2 s | DALI | PyAV on the CPU |", "|---|---|---|"]
    with tempfile.TemporaryDirectory() as folder:
        path = write_video(Path(folder, "pan.mp4"), codec, size, groups=groups, repeats=repeats)
        engines = {InProcess(embedder, dali=True): 3, InProcess(embedder, dali=False): 1}
        for name, exact in (("default sampling", False), ("frames at exact times", True)):
            speeds = (real_time(OnGrid(e, encoder, _INTERVAL_S, exact), path, rounds) for e, rounds in engines.items())
            rows.append(f"| {name} | {' | '.join(f'{speed:.0f}x real time' for speed in speeds)} |")
    return rows
