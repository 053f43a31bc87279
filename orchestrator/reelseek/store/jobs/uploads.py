"""The files that the library itself keeps: a folder for each upload."""

import contextlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from reelseek.types import Edits

_OWN = re.compile("[0-9a-f]{32}")
_ABANDONED_S = 86_400


@dataclass(frozen=True)
class Upload:
    path: Path
    """In a folder from `incoming`."""
    metadata: Edits
    channels: str | None
    collection: str | None


@contextlib.contextmanager
def incoming(uploads: Path) -> Iterator[Path]:
    """A folder to receive into. It is deleted unless it is kept."""
    uploads.mkdir(parents=True, exist_ok=True, mode=0o770)
    folder = uploads.resolve() / f".incoming-{uuid.uuid4().hex}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def keep(folder: Path) -> Path:
    """Its lasting name, once it is on the disk."""
    for path in (*folder.iterdir(), folder):
        flush(path)
    kept = folder.rename(folder.with_name(folder.name.rpartition("-")[2]))
    flush(kept.parent)
    return kept


def is_upload(uploads: Path | None, path: Path) -> bool:
    return bool(uploads and _OWN.fullmatch(path.parent.name) and path.parent.parent == uploads.resolve())


def discard(uploads: Path | None, path: Path) -> None:
    """Delete the upload that `path` is the video of. Any other file is not touched."""
    if is_upload(uploads, path):
        shutil.rmtree(path.parent, ignore_errors=True)


def sweep(uploads: Path) -> None:
    """Delete what a server was receiving when it died. Other replicas may be receiving now."""
    for folder in uploads.glob(".incoming-*"):
        with contextlib.suppress(OSError):
            if max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < time.time() - _ABANDONED_S:
                shutil.rmtree(folder)


def flush(path: Path) -> None:
    if os.name == "posix":  # Windows flushes only what is open for writing, and no folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
