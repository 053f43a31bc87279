"""The commands that change a library."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from reelseek.cli.options import Channels, Folder, Json, Ray, open_library
from reelseek.cli.output import say, say_json, short, warn

if TYPE_CHECKING:
    from reelseek.library import Library
    from reelseek.types import Report


def index(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Videos, sound files, or folders of them, on disk or at s3://.")
    ],
    channels: Channels = None,
    manifest: Annotated[str | None, Option(metavar="FILE", help="Metadata as CSV or JSON Lines.")] = None,
    ray: Ray = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Add videos, or bring them up to date. Only what is new or changed is done."""
    with open_library(folder, create=True) as library:
        report = index_with_progress(library, paths, channels, manifest, ray)
    if as_json:
        say_json(report)
    else:
        say(f"{report.indexed} indexed, {report.unchanged} unchanged, {len(report.failed)} failed")
    raise Exit(1 if report.failed else 0)


def remove(
    targets: Annotated[list[str], Argument(metavar="VIDEO...", help="Ids, files or folders.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Forget videos. The files themselves are not touched."""
    with open_library(folder) as library:
        removed = library.remove(*targets)
    if as_json:
        say_json({"removed": removed})
        return
    for path in removed:
        say(f"removed {short(path)}")


def index_with_progress(
    library: "Library",
    paths: Sequence[str],
    channels: str | None = None,
    manifest: str | None = None,
    ray: str | None = None,
) -> "Report":
    """Index under progress bars, then print a line for each failure."""
    from reelseek.cli.progress import resumable

    with resumable() as progress:
        report = library.index(*paths, channels=channels, manifest=manifest, ray=ray, progress=progress)
    for failure in report.failed:
        warn(f"{short(failure.path)}: {failure.reason}")
    if not (report.indexed or report.unchanged or report.failed):
        warn(f"There are no video or sound files in {', '.join(paths)}.")
    return report
