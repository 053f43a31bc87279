"""Results as JSON, the same wherever they go."""

import json
from dataclasses import dataclass

from reelseek.replies import Turn
from reelseek.types import Line


@dataclass(frozen=True)
class Transcript:
    segments: list[Line]


@dataclass(frozen=True)
class History:
    thread_id: str
    turns: list[Turn]


def to_json(value: object) -> str:
    """Dataclasses become objects. A byte of a file's name that is not UTF-8 is escaped as Python escapes it."""
    return json.dumps(value, default=vars, ensure_ascii=False).encode(errors="backslashreplace").decode()
