"""What is written about a video: its title, description and tags, and its file's name."""

import json
import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

from reelseek.channels.passages import sentences_of
from reelseek.channels.protocol import NO_SETTINGS, Reached, Source, digest_of
from reelseek.errors import InputError, UsageError
from reelseek.media.tables import field_name
from reelseek.media.textfiles import read_text
from reelseek.text import language_code, tidy
from reelseek.types import Edits, Line, Medium, Metadata, Part, Text

_CONTAINER_FIELDS = {
    "title": "title",
    "comment": "description",
    "synopsis": "description",
    "description": "description",
    "keywords": "tags",
    **{name: name for name in ("artist", "album", "genre", "show", "date")},
}
_INFO_FIELDS = ("title", "description", "tags", "categories", "uploader", "channel", "upload_date", "language")
_SINGLE = ("title", "description", "language")
_LONGEST_NAME, _MOST_FIELDS, _MOST_CHARACTERS = 100, 1000, 100_000
_DOWNLOAD_ID = re.compile(r"\s*\[[\w-]{11}\]")
_WORD_JOINS = re.compile(r"[_.+-]+|(?<=[a-z]{2})(?=[A-Z][a-z])")


class Description:
    name = "description"
    medium: Medium = "text"
    doubt = 0.0
    recipe = "description-1"
    settings = NO_SETTINGS
    reads: frozenset[Part] = frozenset({"tags"})

    def digest(self, source: Source) -> str:
        return digest_of(source.beside(".json"), _names(source.paths), sorted(source.supplied.items()))

    def extract(self, source: Source, reached: Reached) -> Text:
        tags = source.media.tags
        metadata = as_metadata({field: tags[tag] for tag, field in _CONTAINER_FIELDS.items() if tags.get(tag)})
        for sidecar in source.beside(".json"):
            metadata |= _info(sidecar.path)
        return described(edited(metadata, source.supplied), source.paths)


def described(metadata: Metadata, paths: Iterable[Path]) -> Text:
    labels = metadata.get("tags")
    texts = [
        *sentences_of(str(metadata.get("title", ""))),
        *_names(paths),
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


def as_edits(fields: Mapping[str, object]) -> Edits:
    """Named as a manifest's fields are. An empty value takes its field away."""
    named = {field_name(name): value for name, value in fields.items()}
    if len(named) < len(fields) or not all(0 < len(name) <= _LONGEST_NAME for name in named):
        raise UsageError(f"each field needs a name of its own, in any letter case, of 1 to {_LONGEST_NAME} characters.")
    if len(named) > _MOST_FIELDS or len(json.dumps(fields, default=str, ensure_ascii=False)) > _MOST_CHARACTERS:
        raise UsageError(f"metadata may have {_MOST_FIELDS} fields, and {_MOST_CHARACTERS:,} characters in all.")
    for name, value in named.items():
        for item in value if isinstance(value, list) and name not in _SINGLE else [value]:
            if not isinstance(item, str | int | float | None) or (isinstance(item, float) and not math.isfinite(item)):
                raise UsageError(f"{name} must be text{'' if name in _SINGLE else ', a number, or a list of those'}.")
    edits = {**dict.fromkeys(named), **as_metadata(named)}
    if (language := edits.get("language")) and not language_code(str(language)):
        raise UsageError(f"the language is {language!r}; it must be a code, such as en or zh.")
    return edits


def edited(metadata: Metadata, edits: Edits) -> Metadata:
    return {name: value for name, value in {**metadata, **edits}.items() if value is not None}


def _names(paths: Iterable[Path]) -> list[str]:
    return sorted({tidy(_WORD_JOINS.sub(" ", _DOWNLOAD_ID.sub("", path.stem))) for path in paths})


def _info(path: Path) -> Metadata:
    try:
        info = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}.") from error
    if not isinstance(info, dict):
        raise InputError(f"{path.name} should hold one JSON object, as yt-dlp writes it.")
    return as_metadata({name: info.get(name) for name in _INFO_FIELDS})
