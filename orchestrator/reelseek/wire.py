"""Results as JSON, the same from the command line and over HTTP."""

import json
from dataclasses import dataclass

from reelseek.types import Line


@dataclass(frozen=True)
class Transcript:
    segments: list[Line]


def to_json(value: object) -> str:
    """Dataclasses become objects. A byte of a file's name that is not UTF-8 is escaped as Python escapes it."""
    return json.dumps(value, default=vars, ensure_ascii=False).encode(errors="backslashreplace").decode()
