"""Vectors that tell a real match from the kind that an encoder gives to anything."""

import random
import string
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

import numpy as np

from reelseek_inference.arrays import Floats
from reelseek_inference.prepared import REFERENCE


def write_reference(embed: Callable[[Sequence[str]], Floats], out: Path, *, takes_media: bool) -> None:
    """The direction in which the encoder puts random letters and, for media, general captions of web video."""

    def embed_all(texts: Sequence[str]) -> Floats:
        return np.concatenate([embed(texts[at : at + 8]) for at in range(0, len(texts), 8)])

    letters = random.Random(0)
    words = ["".join(letters.choices(string.ascii_lowercase, k=3 + at % 7)) for at in range(50)]
    noise = embed_all([" ".join(words[at : at + 1 + at % 3]) for at in range(48)]).mean(0)
    lines = files("reelseek_export").joinpath("reference_captions.txt").read_text(encoding="utf-8").splitlines()
    captions = embed_all(lines) if takes_media else np.empty((0, len(noise)), np.float32)
    np.savez(out / REFERENCE, noise=noise / np.linalg.norm(noise), captions=captions)
