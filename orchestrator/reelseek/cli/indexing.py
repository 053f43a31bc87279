"""The commands that change a library."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option

from reelseek.cli.browsing import print_video
from reelseek.cli.options import (
    Channels,
    Collection,
    Collections,
    Folder,
    Json,
    Ray,
    VideoName,
    field_values,
    open_library,
)
from reelseek.cli.output import say, say_json, short, warn
from reelseek.errors import UsageError

if TYPE_CHECKING:
    from reelseek.settings import Settings
    from reelseek.types import Report


def index(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Videos, sound files, or folders of them, on disk or at s3://.")
    ],
    collection: Collection = None,
    channels: Channels = None,
    manifest: Annotated[str | None, Option(metavar="FILE", help="Metadata as CSV or JSON Lines.")] = None,
    watch: Annotated[bool, Option("--watch", help="Go on, and index files as they come or change.")] = False,
    ray: Ray = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Add videos, or bring them up to date. Only what is new or changed is done."""
    from reelseek.settings import load_settings

    settings = load_settings(library=folder)
    options: dict[str, Any] = {"collection": collection, "channels": channels, "manifest": manifest, "ray": ray}
    if watch:
        _watch(settings, paths, options, as_json=as_json)
    report = index_in_worker(settings, paths, **options)
    _print(report, as_json=as_json)
    raise Exit(1 if report.failed else 0)


def edit(
    name: VideoName,
    fields: Annotated[list[str], Argument(metavar="FIELD=VALUE...", help="Such as title=Skye. FIELD= takes it away.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Set some of a video's metadata. Its file is not touched."""
    given = {field: values if values[1:] else values[0] for field, values in field_values(fields).items()}
    with open_library(folder) as library:
        print_video(library.edit(name, given), as_json=as_json)


def remove(
    targets: Annotated[list[str], Argument(metavar="VIDEO...", help="Ids, files or folders.")],
    collections: Collections = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Forget videos. Only files that were uploaded are deleted."""
    with open_library(folder) as library:
        removed = library.only(collections).remove(*targets)
    if as_json:
        say_json({"removed": removed})
        return
    for path in removed:
        say(f"removed {short(path)}")


def index_in_worker(settings: Settings, paths: Sequence[str], **options: Any) -> Report:
    """`options` are those of `Library.index`."""
    from reelseek.jobs.indexer import Indexer
    from reelseek.places import canonical_roots

    with contextlib.closing(Indexer(settings, in_background=False)) as indexer:
        return _index_with_progress(partial(indexer.index, canonical_roots(paths), **options), paths)


def _index_with_progress(index: Callable[..., Report], paths: Sequence[str]) -> Report:
    """Index under progress bars, then print a line for each failure."""
    from reelseek.cli.progress import resumable

    with resumable() as progress:
        report = index(progress=progress)
    for failure in report.failed:
        warn(f"{short(failure.path)}: {failure.reason}")
    if not (report.indexed or report.unchanged or report.failed):
        warn(f"There are no video or sound files in {', '.join(paths)}.")
    return report


def _watch(settings: Settings, paths: Sequence[str], options: dict[str, Any], *, as_json: bool) -> NoReturn:
    from reelseek.jobs.indexer import Indexer
    from reelseek.jobs.watch import Retries, arrivals
    from reelseek.places import canonical_roots, is_gone

    roots, manifests = canonical_roots(paths), canonical_roots(filter(None, [options["manifest"]]))
    with open_library(settings.library, create=True) as library:  # refuses wrong options now, not at the first file
        library.channel_names(settings.channels if options["channels"] is None else options["channels"])
        library.scope.collection_for_new_videos(options["collection"])
    if missing := [path for path in (*roots, *manifests) if is_gone(str(path))]:
        raise UsageError(f"{missing[0]} does not exist.")
    retries = Retries()
    warn(f"Watching {', '.join(paths)}. Stop with Ctrl-C.")
    indexer = Indexer(settings, in_background=True)
    with contextlib.closing(indexer), contextlib.suppress(KeyboardInterrupt):
        for due in arrivals(roots, manifests, retries):
            retries.note(due, report := _index_with_progress(partial(indexer.index, due, **options), paths))
            _print(report, as_json=as_json)
    raise Exit(130)


def _print(report: Report, *, as_json: bool) -> None:
    if as_json:
        say_json(report)
    else:
        say(f"{report.indexed} indexed, {report.unchanged} unchanged, {len(report.failed)} failed", flush=True)
