"""The files that the library itself keeps: a folder for each upload."""

import contextlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

_OWN = re.compile("[0-9a-f]{32}")
_ABANDONED_S = 86_400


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
        _flush(path)
    kept = folder.rename(folder.with_name(folder.name.rpartition("-")[2]))
    _flush(kept.parent)
    return kept


def discard(uploads: Path | None, path: Path) -> None:
    """Delete the upload that `path` is the video of. Any other file is not touched."""
    if uploads and _OWN.fullmatch(path.parent.name) and path.parent.parent == uploads.resolve():
        shutil.rmtree(path.parent, ignore_errors=True)


def sweep(uploads: Path) -> None:
    """Delete what a server was receiving when it died. Other replicas may be receiving now."""
    for folder in uploads.glob(".incoming-*"):
        with contextlib.suppress(OSError):
            if max(path.stat().st_mtime for path in (folder, *folder.iterdir())) < time.time() - _ABANDONED_S:
                shutil.rmtree(folder)


def _flush(path: Path) -> None:
    if os.name == "posix":  # Windows flushes only what is open for writing, and no folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
