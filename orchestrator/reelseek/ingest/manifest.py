"""A table of metadata, one row a video: CSV or JSON Lines."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from reelseek.channels.description import as_metadata
from reelseek.errors import InputError
from reelseek.ingest.discovery import canonical
from reelseek.media.textfiles import read_text
from reelseek.text import fold
from reelseek.types import Metadata

_PATH_COLUMNS = ("path", "file", "file_name", "filename", "file_path", "filepath")
_DELIMITERS = ",;\t|"

_Rows = Iterator[tuple[int, dict[str, object]]]


def read_manifest(path: Path) -> tuple[dict[Path, Metadata], list[str]]:
    """Each video's metadata, and a sentence for each row that cannot be used. Paths are relative to the manifest."""
    text = read_text(path)
    found: dict[Path, Metadata] = {}
    problems = []
    for number, row in _json_rows(text) if text.lstrip().startswith(("{", "[")) else _csv_rows(text):
        name = next((str(row.pop(column) or "").strip() for column in _PATH_COLUMNS if column in row), "")
        metadata = as_metadata(row)
        if not name:
            problems.append(f"line {number} names no file.")
        elif not (video := _locate(path.parent, name)):
            problems.append(f"line {number} names {name}, which does not exist.")
        elif found.setdefault(video, metadata) != metadata:
            problems.append(f"line {number} names {name} again with other values; the first row is used.")
    return found, problems


def _locate(folder: Path, name: str) -> Path | None:
    """Also as Windows writes its separators, and as macOS composes its accents."""
    spellings = (name, *(unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFC", "NFD")))
    try:
        return next((canonical(folder / spelling) for spelling in spellings if (folder / spelling).is_file()), None)
    except OSError:
        return None


def _field(name: str) -> str:
    return fold(name).replace(" ", "_")


def _json_rows(text: str) -> _Rows:
    """One object a line, as a rule; indented objects and one array of them read the same."""
    decoder, at, line = json.JSONDecoder(), 0, 1
    while at < len(text):
        end = at + 1
        if not text[at].isspace():
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from error
            for row in value if isinstance(value, list) else [value]:
                if not isinstance(row, dict):
                    raise InputError(f"line {line} is not a JSON object.")
                yield line, {_field(name): item for name, item in row.items()}
        line, at = line + text.count("\n", at, end), end


def _csv_rows(text: str) -> _Rows:
    """The header is the first row with a path column, and its delimiter is the one that shows that column."""
    lines = io.StringIO(text).readlines()
    tries = ((at, mark, _cells(line, mark)) for at, line in enumerate(lines) for mark in _DELIMITERS)
    first, delimiter, header = next((found for found in tries if set(found[2]) & set(_PATH_COLUMNS)), (0, "", []))
    if not header:
        raise InputError(f"no column names the videos. Call it one of: {', '.join(_PATH_COLUMNS)}.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"two columns are called {repeated[0]}.")
    reader = csv.reader(lines[first + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            number = first + 1 + reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"line {number} has more cells than the header. Quote values that hold {delimiter!r}.")
            if any(map(str.strip, cells)) and list(map(_field, cells)) != header:
                yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise InputError(f"line {first + 1 + reader.line_num} is not valid CSV: {error}.") from error


def _cells(line: str, delimiter: str) -> list[str]:
    return [_field(cell.strip().strip('"')) for cell in line.split(delimiter)]
