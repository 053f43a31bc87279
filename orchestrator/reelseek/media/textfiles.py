"""Text files as people save them."""

import io
from pathlib import Path

import chardet

from reelseek.errors import InputError

_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff"))  # padding, and the byte order marks of files joined together


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror or error}.") from error


def read_text(path: Path) -> str:
    """The text in whatever encoding it has, with \\n for line ends."""
    data = read_bytes(path)
    everyday = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True, encoding_era=everyday)["encoding"]
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read().translate(_INVISIBLE)
    except UnicodeError as error:
        raise InputError(f"{path.name} is not text in any one encoding. Save it as UTF-8.") from error
