"""Options that several commands share, and opening the library that they name."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reelseek.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from reelseek.library import Library

Folder = Annotated[
    Path | None, Option("--library", metavar="DIR", help="The library's folder. Default: in your data folder.")
]
Paths = list[str] | None
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Channels = Annotated[str | None, Option(metavar="NAMES", help="Such as visual,speech,screen,sound.")]
Collection = Annotated[str | None, Option(metavar="NAME", help="Where new videos go. Default: the one called default.")]
Collections = Annotated[
    list[str] | None, Option("--collection", metavar="NAME", help="Only this collection. May be repeated.")
]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Do the work on this Ray cluster, such as auto.")]
VideoName = Annotated[str, Argument(metavar="VIDEO", help="A path, or the start of an id.")]


def open_library(folder: Path | None, *, create: bool = False, **given: object) -> Library:
    from reelseek.library import Library
    from reelseek.settings import load_settings
    from reelseek.store.opening import exists

    settings = load_settings(library=folder, **given)
    if not create and not exists(settings):
        raise empty_library(settings.library)
    return Library(settings)


def empty_library(place: Path | str) -> NotFoundError:
    return NotFoundError(f"the library at {place} is empty. Add videos with `reelseek index FOLDER`.")


def field_values(words: list[str]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (equals and name.strip()):
            raise UsageError(f"write FIELD=VALUE, such as tags=cooking, and not {word!r}.")
        fields.setdefault(name, []).append(value)
    return fields


def stretch(words: list[str]) -> tuple[float, float]:
    """A start and an end in seconds, from two words or from a span as `search` prints it."""
    times = re.split(r"\s*[-–]\s*|\s+", " ".join(words).strip())
    if grouped := [time for time in times if re.fullmatch(r"[1-9]\d{0,2},\d{3}s?", time)]:
        raise UsageError(f"in {grouped[0]}, the comma may mark thousands or a fraction. Leave it out, or use a dot.")
    found = [re.fullmatch(r"(\d{1,9}(?::[0-5]?\d){0,2})(?:[.,](\d+))?s?", time) for time in times]
    if len(found) != 2 or not (found[0] and found[1]):
        raise UsageError(
            f"write the start and end as 1:05-1:20, or in seconds as 65 80.5, and not {' '.join(words)!r}."
        )
    start_s, end_s = (
        sum(int(part) * 60**place for place, part in enumerate(time[1].split(":")[::-1])) + float(f"0.{time[2] or 0}")
        for time in (found[0], found[1])
    )
    return start_s, end_s
