"""The parts of a message to a model."""

import base64
from typing import Any

from reelseek.wire import to_json

type Part = dict[str, Any]


def data(**fields: object) -> Part:
    """As JSON, in which no title or transcript can pass itself off as another field or another speaker."""
    return {"type": "text", "text": to_json(fields)}


def picture(jpeg: bytes) -> Part:
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return {"type": "image_url", "image_url": {"url": url, "detail": "low"}}


def sound(wav: bytes) -> Part:
    return {"type": "input_audio", "input_audio": {"data": base64.b64encode(wav).decode(), "format": "wav"}}
