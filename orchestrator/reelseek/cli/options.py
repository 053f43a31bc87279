"""Options that several commands share, and opening the library that they name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reelseek.errors import NotFoundError

if TYPE_CHECKING:
    from reelseek.library import Library

Folder = Annotated[
    Path | None, Option("--library", metavar="DIR", help="The library's folder. Default: in your data folder.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Channels = Annotated[str | None, Option(metavar="NAMES", help="Such as visual,speech,screen,sound.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Do the work on this Ray cluster, such as auto.")]
VideoName = Annotated[str, Argument(metavar="VIDEO", help="A path, or the start of an id.")]


def open_library(folder: Path | None, *, create: bool = False, **given: object) -> "Library":
    from reelseek.library import Library
    from reelseek.settings import load_settings
    from reelseek.store.opening import exists

    settings = load_settings(library=folder, **given)
    if not create and not exists(settings):
        raise empty_library(settings.library)
    return Library(settings)


def empty_library(place: Path | str) -> NotFoundError:
    return NotFoundError(f"the library at {place} is empty. Add videos with `reelseek index FOLDER`.")
