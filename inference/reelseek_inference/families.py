"""Which class runs which export."""

from pathlib import Path
from pkgutil import resolve_name

# By name, so that loading one model imports no other's runtime.
_CLASSES = {"siglip": "siglip:Siglip", "sentences": "sentences:SentenceEncoder", "whisper": "whisper:Whisper"}


def load(family: str, folder: Path) -> object:
    return resolve_name(f"reelseek_inference.{_CLASSES[family]}")(folder)
