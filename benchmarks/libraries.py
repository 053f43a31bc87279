"""Large libraries of generated vectors and text, filed under the real encoders so that those embed the queries."""

import itertools
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import scale
from reelseek import Library
from reelseek.store.catalog import evidence, files, generations, identities
from reelseek.types import Line, Media, Segment, Text

ROOT = Path(__file__).parents[1]
CAPTIONS = (ROOT / "export/reelseek_export/reference_captions.txt").read_text(encoding="utf-8").splitlines()
_KNOWN = [word for word, _ in Counter(re.findall("[a-z]+", " ".join(CAPTIONS).lower())).most_common()]
_WORDS = np.array([*_KNOWN, *(f"w{number}" for number in range(50_000))])


def queries() -> Iterator[str]:
    """Each is new, and made of the library's commonest words, which is the hard case for keywords."""
    return (f"{first} near {second.split()[-1]}" for second in CAPTIONS for first in CAPTIONS)


def fill(
    library: Library, folder: Path, videos: int, segments: int, collections: int = 1, only: str | None = None
) -> None:
    """A video has as many passages as segments, of 12 words by Zipf's law. Its file is a link to one short clip.

    Videos are dealt out to the collections c0, c1 and so on. With `only`, the others are left out.
    """
    clip = shutil.copy(ROOT / "examples/reel.mp4", folder)
    engine, shares = library.engine, np.cumsum(1 / np.arange(1, len(_WORDS) + 1))
    models = {"visual": library.settings.encoder("visual"), "speech": library.settings.encoder("text")}
    described = {name: (engine.describe(model), engine.reference(model)) for name, model in models.items()}
    edges_s, numbers = np.linspace(0, 30 * segments, 6 * segments + 1), iter(range(videos))
    while some := list(itertools.islice(numbers, 500)):
        with library.catalog.write() as connection:
            visual, speech = (generations.begin(connection, name, *model) for name, model in described.items())
            for video in some:
                collection = f"c{video % collections}" if collections > 1 else "default"
                if only not in (None, collection):
                    continue
                os.link(clip, path := folder / f"film {video}.mp4")
                key = identities.insert(
                    connection, collection, f"{video:032x}", Media(30 * segments, 480, 270, False, {})
                )
                files.attach(connection, key, files.File.at(path))
                shown, baselines = scale.contents(video, 6)
                pictures = enumerate(scale.pictures(shown[:segments]))
                found = [Segment(frames, edges_s[6 * at : 6 * at + 7], baselines[at]) for at, frames in pictures]
                evidence.put_segments(connection, visual.id, key, found)
                random = np.random.default_rng(video)
                said = _WORDS[np.searchsorted(shares, random.uniform(0, shares[-1], (segments, 12)))]
                lines = [Line(*edges_s[6 * at : 6 * at + 7 : 6], " ".join(words)) for at, words in enumerate(said)]
                evidence.put_text(connection, key, "speech", Text(lines, lines))
                vectors = scale.unit(shown[:segments, 0, : speech.encoder.dimensions])
                evidence.put_vectors(
                    connection, speech.id, key, list(evidence.texts(connection, key, "speech")), vectors
                )
    library.rebuild_vectors()
