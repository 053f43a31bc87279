"""Finding a checkpoint, and naming its weights."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import DryRunError
from tqdm.auto import tqdm

from reelseek_inference.prepared import RECIPE

_FILES = ["*.json", "model*.safetensors", "tokenizer.model", "merges.txt", RECIPE]


class ExportError(Exception):
    """Why a model cannot be used, in words for the user."""


def fetch(model: str, on_download: Callable[[int, int], None] | None = None) -> Path:
    """A local folder as it is; anything else through the Hugging Face cache.

    `on_download` is told the bytes that are here and the checkpoint's size, in place of the hub's own bars.
    """
    try:
        folder = Path(model) if Path(model).is_dir() else _download(model, on_download)
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the OS's
        cause = str(error).strip().partition("\n")[0]
        raise ExportError(
            f"the model {model} could not be downloaded ({cause}). "
            "Check its name and the network, or name a local folder that holds it."
        ) from error
    if not (folder / "config.json").exists() or not any(folder.glob("*.safetensors")):
        raise ExportError(f"the model {model} needs a config.json and weights in safetensors format.")
    if on_download:
        size = sum(file.stat().st_size for pattern in _FILES for file in folder.glob(pattern))
        on_download(size, size)
    return folder


def _download(model: str, on_download: Callable[[int, int], None] | None) -> Path:
    bar = _reporting_bar(model, on_download) if on_download else None
    return Path(snapshot_download(model, allow_patterns=_FILES, tqdm_class=bar))


def _reporting_bar(model: str, on_download: Callable[[int, int], None]) -> type[tqdm[Any]] | None:
    try:
        files = snapshot_download(model, allow_patterns=_FILES, dry_run=True)
    except DryRunError:  # the hub is out of reach, but the cache may hold the model
        return None
    total_bytes = sum(file.file_size or 0 for file in files)
    cached_bytes = sum(file.file_size or 0 for file in files if not file.will_download)

    class Bar(tqdm):  # type: ignore[type-arg]
        furthest = 0  # the hub has one bar for the bytes received, and one for those written

        def display(self, *_: object, **__: object) -> None:
            if self.unit == "B" and total_bytes:
                Bar.furthest = max(Bar.furthest, int(self.n))
                on_download(min(cached_bytes + Bar.furthest, total_bytes), total_bytes)

    return Bar


def fingerprint(checkpoint: Path, recipe: str) -> str:
    """`recipe` changes whenever the same weights would give vectors in another space."""
    digest = hashlib.sha256()
    for shard in sorted(checkpoint.glob("*.safetensors")):
        with shard.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{recipe}:{digest.hexdigest()[:16]}"
