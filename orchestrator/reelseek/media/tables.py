"""A table as people save it: CSV with any usual delimiter, or JSON Lines."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from reelseek.errors import InputError
from reelseek.media.textfiles import read_text
from reelseek.text import fold, tidy

_DELIMITERS = ",;\t|"

type Row = dict[str, object]
type _Rows = Iterator[tuple[int, Row]]


def read_rows(path: Path, key_columns: Sequence[str], keys: str) -> _Rows:
    """Each row with its line's number. A header has one of `key_columns`, which name the `keys`."""
    text = read_text(path)
    return _json_rows(text) if text.lstrip().startswith(("{", "[")) else _csv_rows(text, key_columns, keys)


def first_cell(row: Mapping[str, object], names: Sequence[str], clean: Callable[[str], str] = tidy) -> str:
    """The text under the first of `names` that has any."""
    return next((text for name in names if row.get(name) is not None and (text := clean(str(row[name])))), "")


def field_name(name: str) -> str:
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
                yield line, {field_name(name): item for name, item in row.items()}
        line, at = line + text.count("\n", at, end), end


def _csv_rows(text: str, key_columns: Sequence[str], keys: str) -> _Rows:
    """The header is the first row with a key column, and its delimiter is the one that shows that column."""
    lines = io.StringIO(text).readlines()
    tries = ((at, mark, _cells(line, mark)) for at, line in enumerate(lines) for mark in _DELIMITERS)
    first, delimiter, header = next((found for found in tries if set(found[2]) & set(key_columns)), (0, "", []))
    if not header:
        raise InputError(f"no column names the {keys}. Call it one of: {', '.join(key_columns)}.")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"two columns are called {repeated[0]}.")
    reader = csv.reader(lines[first + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            number = first + 1 + reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"line {number} has more cells than the header. Quote values that hold {delimiter!r}.")
            if any(map(str.strip, cells)) and list(map(field_name, cells)) != header:
                yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise InputError(f"line {first + 1 + reader.line_num} is not valid CSV: {error}.") from error


def _cells(line: str, delimiter: str) -> list[str]:
    return [field_name(cell.strip().strip('"')) for cell in line.split(delimiter)]
