"""What is written about a video: its title, description and tags, and its file's name."""

import json
import math
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

from reelseek.channels.passages import sentences_of
from reelseek.channels.protocol import Reached, Source, digest_of
from reelseek.errors import InputError
from reelseek.media.textfiles import read_text
from reelseek.text import language_code, tidy
from reelseek.types import Line, Medium, Metadata, Text

_CONTAINER_FIELDS = {
    "title": "title",
    "comment": "description",
    "synopsis": "description",
    "description": "description",
    "keywords": "tags",
    **{name: name for name in ("artist", "album", "genre", "show", "date")},
}
_INFO_FIELDS = ("title", "description", "tags", "categories", "uploader", "channel", "upload_date", "language")
_DOWNLOAD_ID = re.compile(r"\s*\[[\w-]{11}\]")
_WORD_JOINS = re.compile(r"[_.+-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")


class Description:
    name = "description"
    medium: Medium = "text"
    doubt = 0.0
    recipe = "description-1"

    def digest(self, source: Source) -> str:
        return digest_of(source.beside(".json"), _names(source), sorted(source.supplied.items()))

    def extract(self, source: Source, reached: Reached) -> Text:
        tags = source.media.tags
        metadata = as_metadata({field: tags[tag] for tag, field in _CONTAINER_FIELDS.items() if tags.get(tag)})
        for sidecar in source.beside(".json"):
            metadata |= _info(sidecar.path)
        metadata |= source.supplied
        labels = metadata.get("tags")
        texts = [
            *sentences_of(str(metadata.get("title", ""))),
            *_names(source),
            *sentences_of(str(metadata.get("description", ""))),
            *textwrap.wrap(", ".join(labels) if isinstance(labels, list) else "", 200),
        ]
        return Text(
            [Line(0, math.inf, text) for text in dict.fromkeys(texts) if text],
            language=language_code(str(metadata.get("language", ""))),
            metadata=metadata,
        )


def as_metadata(fields: Mapping[str, object]) -> Metadata:
    """Text, numbers and lists of text, with empty and nested values left out. Tags are always a list."""
    metadata: Metadata = {}
    for name, value in fields.items():
        if name == "tags" and not isinstance(value, list | dict | None):
            value = re.split(r"[,;|]", str(value))
        if isinstance(value, list):
            items = [text for item in value if isinstance(item, str | int | float) and (text := tidy(str(item)))]
            metadata |= {name: items} if items else {}
        elif isinstance(value, bool):
            metadata[name] = str(value).lower()
        elif isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            metadata[name] = value
        elif isinstance(value, str) and tidy(value):
            metadata[name] = tidy(value)
    return metadata


def _names(source: Source) -> list[str]:
    return sorted({tidy(_WORD_JOINS.sub(" ", _DOWNLOAD_ID.sub("", path.stem))) for path in source.paths})


def _info(path: Path) -> Metadata:
    try:
        info = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(info, dict):
        raise InputError(f"{path.name} should hold one JSON object, as yt-dlp writes it.")
    return as_metadata({name: info.get(name) for name in _INFO_FIELDS})
