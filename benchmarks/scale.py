"""Search without the encoders, in a library of generated vectors, beside scoring every segment exactly.

python -m benchmarks.scale [SEGMENTS...] [--frames 6] [--isotropic] [--work DIR] [--ef 256 512]

Under `make stack`, Milvus and PostgreSQL are measured beside the embedded stores, taking turns query by query.

Videos fall into topics, a video's segments are alike, and a segment's frames more so. As with SigLIP2, all pictures
share one direction and all queries another, and variance falls off across dimensions by a power law.
With --isotropic it does not, which is harder for any index than real vectors are.
"""

import argparse
import contextlib
import functools
import os
import statistics
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.measure import heading, seconds
from reelseek import Filter, Library
from reelseek.retrieval.calibration import TEXT_TO_FRAMES
from reelseek.settings import Settings
from reelseek.store.catalog import evidence, files, generations, identities
from reelseek.store.catalog.files import File
from reelseek.store.opening import open_index
from reelseek.store.vectors import outbox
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
                key = identities.insert(
                    connection, "default", str(video), Media(30.0 * SEGMENTS_PER_VIDEO, 1920, 1080, False, {})
                )
                files.attach(connection, key, File(Path(f"/generated/{video % 10}/{video}.mp4"), 0, 0))
                shown, baselines = contents(video, frames)
                edges_s = np.linspace(0, 30, frames + 1)
                segments = [Segment(f, edges_s + 30 * at, baselines[at]) for at, f in enumerate(pictures(shown))]
                evidence.put_segments(connection, generation.id, key, segments)
    library.rebuild_vectors()


def exact_scores(video: int, frames: int, queries: np.ndarray) -> np.ndarray:
    """Each query's score for the video's best segment, by the formula in docs/search.md."""
    shown, baselines = contents(video, frames)
    vectors = pictures(shown).astype(np.float32)
    similarity = (vectors.reshape(-1, DIMENSIONS) @ queries.T).reshape(SEGMENTS_PER_VIDEO, frames, -1)
    weights = np.exp(similarity / SCALE.temperature)
    norms = np.sqrt((vectors @ vectors.swapaxes(1, 2) @ weights * weights).sum(1))
    return ((weights * (similarity - SCALE.baseline_share * baselines[..., None])).sum(1) / norms).max(0)


def libraries(folder: Path, queries: np.ndarray, efs: list[int]) -> dict[str, Library]:
    """The embedded stores, and the servers' at each `ef` if there are any. PostgreSQL must hold no other library."""
    milvus, database = os.environ.get("REELSEEK_MILVUS_URI"), os.environ.get("STACK_DATABASE_URL")
    opened = functools.partial(Library, folder, engine=Lookup(queries), deadline_s=60)
    with mock.patch.dict(os.environ, REELSEEK_MILVUS_URI="", REELSEEK_DATABASE_URL=""):
        found = {"embedded": opened()}
    for ef in efs if milvus and database else ():
        found[f"Milvus (ef {ef}) and PostgreSQL"] = opened(milvus_uri=milvus, database_url=database, milvus_ef=ef)
    return found


def recall(library: Library, exact: np.ndarray, **options: object) -> float:
    found = [{int(hit.video_id) for hit in library.search(str(at), **options).results} for at in range(QUERIES)]
    return statistics.mean(len(ours & set(best)) / len(best) for ours, best in zip(found, exact, strict=True))


def recall_in_one_video(library: Library, queries: np.ndarray) -> float:
    """The share of a video's segments that the index gives, when it is asked for all of that video's."""
    shares = []
    with (
        library.catalog.read() as connection,
        contextlib.closing(open_index(library.catalog, library.settings)) as index,
    ):
        generation = generations.active(connection)["visual"]
        for video, query in enumerate(queries):
            only = np.array([identities.with_content(connection, "default", str(video))])
            held = outbox.vectors_of(connection, generation, only).keys
            shares.append(np.isin(held, index.search(generation, query, len(held), only)[0]).mean())
    return statistics.mean(shares)


def run(segments: int, frames: int, work: Path, efs: list[int]) -> None:
    videos = segments // SEGMENTS_PER_VIDEO
    queries = query_vectors(videos, frames)
    stores = libraries(work / f"{segments}-{frames}-{ISOTROPIC}", queries, efs)
    scores = np.stack([exact_scores(video, frames, queries) for video in range(videos)])
    exact, exact_in_tenth = np.argsort(-scores, axis=0)[:10].T, 3 + 10 * np.argsort(-scores[3::10], axis=0)[:10].T
    tenth = {"filter": Filter(folders=["/generated/3"])}
    for name, library in stores.items():
        if not library.videos(limit=1).videos:
            built_s = seconds(functools.partial(fill, library, videos, frames))
            print(f"{segments} segments, {name}: built in {built_s:.0f} s")
        print(
            f"{segments} segments, {name}: {recall(library, exact):.3f} of the exact top 10,",
            f"{recall(library, exact_in_tenth, **tenth):.3f} in a tenth of the videos,",
            f"{recall_in_one_video(library, queries[:videos]):.3f} in one video",
            flush=True,
        )
    searches = {
        "by video": {},
        "by moment": {"group_by": "moment"},
        "in one video": {"video_ids": ["7"]},
        "in a tenth of the videos": tenth,
    }
    for search, options in searches.items():
        calls = (
            [functools.partial(one.search, str(at), **options) for one in stores.values()] for at in range(QUERIES)
        )
        times_ms = 1e3 * np.array([list(map(seconds, turn)) for turn in calls])
        for name, (p50, p95) in zip(stores, np.quantile(times_ms, [0.5, 0.95], axis=0).T, strict=True):
            print(f"  {search}, {name}: p50 {p50:.1f} ms, p95 {p95:.1f} ms", flush=True)
    for library in stores.values():
        library.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("segments", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--frames", type=int, default=6, help="in each segment")
    parser.add_argument("--isotropic", action="store_true")
    parser.add_argument("--work", type=Path, help="keeps the libraries for the next run")
    parser.add_argument("--ef", type=int, nargs="+", default=[Settings.model_fields["milvus_ef"].default])
    arguments = parser.parse_args()
    if "STACK_DATABASE_URL" in os.environ and len(arguments.segments) > 1:
        parser.error("a database holds one library, so give one size, such as 100000")
    heading("faiss-cpu", "numpy", "sqlalchemy", "pymilvus", "psycopg")
    with tempfile.TemporaryDirectory() as scratch:
        for segments in arguments.segments:
            run(segments, arguments.frames, arguments.work or Path(scratch), arguments.ef)
