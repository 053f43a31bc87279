"""Text files as people save them."""

import io
from pathlib import Path

import charset_normalizer

from reelseek.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """The text in whatever encoding it has, with \\n for line ends."""
    text = charset_normalizer.from_bytes(read_bytes(path)).best()
    if text is None:
        raise InputError(f"{path.name} is not text in any known encoding. Save it as UTF-8.")
    return io.StringIO(str(text).lstrip("\ufeff"), newline=None).read()
