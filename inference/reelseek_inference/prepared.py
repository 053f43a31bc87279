"""The folder of models that are ready to run. A missing one is exported, once, by a subprocess."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable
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
DOWNLOADED = "reelseek-downloaded"
"""The exporter prints this, then the bytes that it has of a checkpoint, then the checkpoint's size."""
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


def prepare(model: str, cache: Path, runtime: str, on_download: Callable[[int, int], None] = lambda *_: None) -> Path:
    """The folder of `model`'s export, made now if there is none.

    `on_download` is told how many of the checkpoint's bytes are here, and how many it has.
    """
    folder = folder_of(model, cache, runtime)
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / _LOCK):  # one at a time, since each holds a whole model in memory
            if not folder.exists():
                _export(model, folder, resolve(runtime), on_download)
    return folder


def is_exporting(cache: Path) -> bool:
    """Whether any process is."""
    try:
        with FileLock(cache / _LOCK, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _export(model: str, folder: Path, runtime: str, on_download: Callable[[int, int], None]) -> None:
    for abandoned in folder.parent.glob(".draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = folder.with_name(f".draft-{uuid.uuid4().hex}")  # its own, since a killed run's export may still be writing
    draft.mkdir()
    try:
        status, last_words = _run_exporter([model, str(draft), runtime], on_download)
        if (draft / FAILURE).exists():
            raise UnavailableError((draft / FAILURE).read_text(encoding="utf-8"))
        if status:
            raise UnavailableError(
                f"exporting {model} ended with status {status} ({last_words}). Check free memory and disk space."
            )
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _run_exporter(arguments: list[str], on_download: Callable[[int, int], None]) -> tuple[int, str]:
    """Its status, and the last line that it printed. The bars and warnings of its libraries are shown to no one."""
    # -P keeps a file in the user's working directory from shadowing a module.
    command = [sys.executable, "-P", "-m", "reelseek_export", *arguments]
    last_words = "it printed nothing"
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as exporter:
        try:
            for line in exporter.stdout or ():
                if report := re.search(rf"{DOWNLOADED} (\d+) (\d+)$", line):
                    on_download(int(report[1]), int(report[2]))
                elif line.strip():
                    last_words = line.strip()
        except BaseException:
            exporter.kill()
            raise
    return exporter.returncode, last_words
