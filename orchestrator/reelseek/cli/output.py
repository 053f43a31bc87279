"""Printing for a terminal: results to stdout, everything else to stderr."""

import math
import re
import sys
from pathlib import Path

from reelseek.text import clock

# A title or a file's name must not move the cursor, start a line or reverse the text after it.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def say(line: str, *, flush: bool = False) -> None:
    print(_inert(line), flush=flush)


def say_on(text: str) -> None:
    """Part of a text that comes piece by piece, with its own line breaks."""
    print("\n".join(map(_inert, text.split("\n"))), end="", flush=True)


def warn(line: str) -> None:
    print(_inert(line), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    from reelseek.wire import to_json

    sys.stdout.buffer.write(to_json(value).encode() + b"\n")
    sys.stdout.flush()


def say_file(text: str) -> None:
    """In UTF-8 whatever the locale, and word for word unless a terminal shows it."""
    if sys.stdout.isatty():
        say_on(text)
    else:
        sys.stdout.buffer.write(text.encode())


def span(start_s: float, end_s: float) -> str:
    return f"{clock(start_s)}-{clock(max(round(end_s), math.floor(start_s) + 1))}"


def short(path: str) -> str:
    """Relative to the current folder, if it lies there."""
    return str(Path(path).relative_to(Path.cwd())) if Path(path).is_relative_to(Path.cwd()) else path


def _inert(line: str) -> str:
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], line)
