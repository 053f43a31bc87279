"""Search without the encoders, in a library of generated vectors, beside scoring every segment exactly.

python -m benchmarks.scale [SEGMENTS...] [--frames 6] [--isotropic] [--work DIR]

Videos fall into topics, a video's segments are alike, and a segment's frames more so. As with SigLIP2, all pictures
share one direction and all queries another, and variance falls off across dimensions by a power law.
With --isotropic it does not, which is harder for any index than real vectors are.
"""

import argparse
import functools
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import heading, seconds
from reelseek import Filter, Library
from reelseek.retrieval.calibration import TEXT_TO_FRAMES
from reelseek.store import evidence, files, generations
from reelseek.store.embedded_index import EmbeddedIndex
from reelseek.store.files import File
from reelseek.types import Encoder, Media, Reference, Segment

DIMENSIONS, TOPICS, SEGMENTS_PER_VIDEO, QUERIES = 768, 300, 20, 200
ENCODER = Encoder("generated", "siglip", "generated", DIMENSIONS, 224)
SCALE = TEXT_TO_FRAMES["siglip"]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def directions(random: np.random.Generator, *shape: int) -> np.ndarray:
    return unit(random.standard_normal((*shape, DIMENSIONS), np.float32) * SPREAD)


ISOTROPIC = "--isotropic" in sys.argv
SPREAD = (np.arange(DIMENSIONS, dtype=np.float32) + 4) ** (0 if ISOTROPIC else -0.5)
COMMON = directions(np.random.default_rng(0), TOPICS + 2)


def contents(video: int, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """What each frame of each segment shows, and its baseline."""
    random = np.random.default_rng([1, video])
    shown = 0.5 * COMMON[2 + video % TOPICS] + 0.6 * directions(random)
    shown = shown + 0.5 * directions(random, SEGMENTS_PER_VIDEO, 1)
    shown = shown + 0.35 * directions(random, SEGMENTS_PER_VIDEO, frames)
    baselines = 0.05 + 0.008 * random.standard_normal() + 0.005 * random.standard_normal((SEGMENTS_PER_VIDEO, frames))
    return unit(shown), baselines.astype(np.float32)


def pictures(shown: np.ndarray) -> np.ndarray:
    return unit(COMMON[0] + shown).astype(np.float16)


def query_vectors(videos: int, frames: int) -> np.ndarray:
    """Each describes one frame, loosely."""
    random = np.random.default_rng(2)
    meant = np.stack([contents(video, frames)[0][7, 0] for video in random.integers(videos, size=QUERIES)])
    return unit(COMMON[1] + 0.3 * meant + directions(random, QUERIES))


class Lookup:
    """Stands where the encoder would: a query is the number of its vector."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors

    def describe(self, model: str) -> Encoder:
        return ENCODER

    def embed_query(self, model: str, text: str) -> np.ndarray:
        return self.vectors[int(text)]


def fill(library: Library, videos: int, frames: int) -> None:
    for first in range(0, videos, 500):
        with library.catalog.write() as connection:
            generation = generations.begin(connection, "visual", ENCODER, Reference(np.zeros(DIMENSIONS), np.empty(0)))
            for video in range(first, min(first + 500, videos)):
                key = files.add(connection, str(video), Media(30.0 * SEGMENTS_PER_VIDEO, 1920, 1080, False, {}))
                files.attach(connection, key, File(Path(f"/generated/{video % 10}/{video}.mp4"), 0, 0))
                shown, baselines = contents(video, frames)
                edges_s = np.linspace(0, 30, frames + 1)
                segments = [Segment(f, edges_s + 30 * at, baselines[at]) for at, f in enumerate(pictures(shown))]
                evidence.put_segments(connection, generation.id, key, segments)
    EmbeddedIndex(library.catalog, library.settings.library / "index").sync(generation)


def exact_scores(video: int, frames: int, queries: np.ndarray) -> np.ndarray:
    """Each query's score for the video's best segment, by the formula in docs/search.md."""
    shown, baselines = contents(video, frames)
    vectors = pictures(shown).astype(np.float32)
    similarity = (vectors.reshape(-1, DIMENSIONS) @ queries.T).reshape(SEGMENTS_PER_VIDEO, frames, -1)
    weights = np.exp(similarity / SCALE.temperature)
    norms = np.sqrt((vectors @ vectors.swapaxes(1, 2) @ weights * weights).sum(1))
    return ((weights * (similarity - SCALE.baseline_share * baselines[..., None])).sum(1) / norms).max(0)


def run(segments: int, frames: int, work: Path) -> None:
    videos = segments // SEGMENTS_PER_VIDEO
    queries = query_vectors(videos, frames)
    with Library(work / f"{segments}-{frames}-{ISOTROPIC}", engine=Lookup(queries)) as library:
        if not library.videos(limit=1).videos:
            print(f"{segments} segments: built in {seconds(lambda: fill(library, videos, frames)):.0f} s")
        exact = np.argsort(-np.stack([exact_scores(video, frames, queries) for video in range(videos)]), axis=0)[:10].T
        found = [{int(hit.video_id) for hit in library.search(str(at)).results} for at in range(QUERIES)]
        recall = statistics.mean(len(ours & set(best)) / 10 for ours, best in zip(found, exact, strict=True))
        print(f"{segments} segments: {recall:.3f} of the exact top 10")
        searches = {
            "by video": {},
            "by moment": {"group_by": "moment"},
            "in one video": {"video_ids": ["7"]},
            "in a tenth of the videos": {"filter": Filter(folders=["/generated/3"])},
        }
        for name, options in searches.items():
            times_s = [seconds(functools.partial(library.search, str(at), **options)) for at in range(QUERIES)]
            print(
                "  {}: p50 {:.1f} ms, p95 {:.1f} ms".format(name, *1e3 * np.quantile(times_s, [0.5, 0.95])), flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("segments", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--frames", type=int, default=6, help="in each segment")
    parser.add_argument("--isotropic", action="store_true")
    parser.add_argument("--work", type=Path, help="keeps the libraries for the next run")
    arguments = parser.parse_args()
    heading("faiss-cpu", "numpy", "sqlalchemy")
    with tempfile.TemporaryDirectory() as scratch:
        for segments in arguments.segments:
            run(segments, arguments.frames, arguments.work or Path(scratch))
