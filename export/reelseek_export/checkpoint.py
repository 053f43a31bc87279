"""Finding a checkpoint, and naming its weights."""

import hashlib
from pathlib import Path

from huggingface_hub import snapshot_download

from reelseek_inference.prepared import RECIPE

_FILES = ["*.json", "model*.safetensors", "tokenizer.model", "merges.txt", RECIPE]


class ExportError(Exception):
    """Why a model cannot be used, in words for the user."""


def fetch(model: str) -> Path:
    """A local folder as it is; anything else through the Hugging Face cache."""
    try:
        folder = Path(model) if Path(model).is_dir() else Path(snapshot_download(model, allow_patterns=_FILES))
    except Exception as error:  # the hub's client raises its own errors, its HTTP library's and the OS's
        cause = str(error).strip().partition("\n")[0]
        raise ExportError(
            f"the model {model} could not be downloaded ({cause}). "
            "Check its name and the network, or name a local folder that holds it."
        ) from error
    if not (folder / "config.json").exists() or not any(folder.glob("*.safetensors")):
        raise ExportError(f"the model {model} needs a config.json and weights in safetensors format.")
    return folder


def fingerprint(checkpoint: Path, recipe: str) -> str:
    """`recipe` changes whenever the same weights would give vectors in another space."""
    digest = hashlib.sha256()
    for shard in sorted(checkpoint.glob("*.safetensors")):
        with shard.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{recipe}:{digest.hexdigest()[:16]}"
