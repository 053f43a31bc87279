"""A table of metadata, one row a video: CSV or JSON Lines."""

import unicodedata
from pathlib import Path

from reelseek.channels.description import as_metadata
from reelseek.core.scope import Scope
from reelseek.media.tables import read_rows
from reelseek.places import canonical
from reelseek.types import Metadata

_PATH_COLUMNS = ("path", "file", "file_name", "filename", "file_path", "filepath")


def read_manifest(path: Path, scope: Scope) -> tuple[dict[Path, Metadata], list[str]]:
    """Each video's metadata, and a sentence for each row that cannot be used. Paths are relative to the manifest."""
    found: dict[Path, Metadata] = {}
    problems = []
    for number, row in read_rows(path, _PATH_COLUMNS, "videos"):
        name = next((str(row.pop(column) or "").strip() for column in _PATH_COLUMNS if column in row), "")
        metadata = as_metadata(row)
        if not name:
            problems.append(f"line {number} names no file.")
        elif not all(scope.may_read(path.parent / spelling) for spelling in _spellings(name)):
            problems.append(f"line {number} names a file outside the allowed folders.")
        elif not (video := _locate(path.parent, name)):
            problems.append(f"line {number} names {name}, which does not exist.")
        elif found.setdefault(video, metadata) != metadata:
            problems.append(f"line {number} names {name} again with other values; the first row is used.")
    return found, problems


def _spellings(name: str) -> list[str]:
    """Also as Windows writes its separators, and as macOS composes its accents."""
    return [name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD"))]


def _locate(folder: Path, name: str) -> Path | None:
    try:
        return next((canonical(str(folder / one)) for one in _spellings(name) if (folder / one).is_file()), None)
    except OSError:
        return None
