"""The folder of models that are ready to run. A missing one is exported, once, by a subprocess."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from reelseek_inference.runtimes import RUNTIMES as RUNTIMES
from reelseek_inference.runtimes import resolve

_LAYOUT = 1  # raise it when exported files change, and every model is exported again
_LOCK = "export.lock"
CARD = "card.json"
RECIPE = "reelseek.toml"
REFERENCE = "reference.npz"
FAILURE = "failure.txt"
WEIGHTS = "weights"
"""The subfolder that holds a checkpoint for transformers, in an export for torch."""


class UnavailableError(Exception):
    """A model could not be downloaded or exported."""


@dataclass(frozen=True)
class Card:
    family: str
    fingerprint: str
    """Names the weights and the recipe, not the runtime or its precision."""
    dimensions: int = 0
    image_side: int = 0
    image_unit: int = 0
    window: int = 1
    audio_rate: int = 0
    runtime: str = "openvino"

    @classmethod
    def read(cls, folder: Path) -> "Card":
        return cls(**json.loads((folder / CARD).read_bytes()))

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(json.dumps(asdict(self)), encoding="utf-8")


def folder_of(model: str, cache: Path, runtime: str = "auto") -> Path:
    """Where the export of `model`, a name on Hugging Face or a local folder, is kept."""
    files = sorted([*Path(model).glob("*.safetensors"), *Path(model).glob(RECIPE)])
    local = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
    key = hashlib.sha256(repr((_LAYOUT, model, local)).encode()).hexdigest()[:12]
    name = f"{re.sub(r'[^A-Za-z0-9.-]', '_', Path(model).name)}-{key}"
    return cache / f"{name}-{resolve(runtime)}".removesuffix("-openvino")


def prepare(model: str, cache: Path, runtime: str = "auto") -> Path:
    """The folder of `model`'s export, made now if there is none."""
    folder = folder_of(model, cache, runtime)
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / _LOCK):  # one at a time, since each holds a whole model in memory
            if not folder.exists():
                _export(model, folder, resolve(runtime))
    return folder


def is_exporting(cache: Path) -> bool:
    """Whether any process is."""
    try:
        with FileLock(cache / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _export(model: str, folder: Path, runtime: str) -> None:
    for abandoned in folder.parent.glob(".draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = folder.with_name(f".draft-{uuid.uuid4().hex}")  # its own, since a killed run's export may still be writing
    draft.mkdir()
    try:
        # -P keeps a file in the user's working directory from shadowing a module.
        command = [sys.executable, "-P", "-m", "reelseek_export", model, str(draft), runtime]
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode
        if (draft / FAILURE).exists():
            raise UnavailableError((draft / FAILURE).read_text(encoding="utf-8"))
        if status:
            raise UnavailableError(f"exporting {model} ended with status {status}. Check free memory and disk space.")
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
