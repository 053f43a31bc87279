"""The commands that show what a library holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from reelseek.cli.options import Collections, Folder, Json, VideoName, empty_library, open_library, stretch
from reelseek.cli.output import say, say_file, say_json, short, span, warn
from reelseek.errors import NotFoundError
from reelseek.text import clock

if TYPE_CHECKING:
    from reelseek.types import Video


def list_videos(
    limit: Annotated[int | None, Option(help="At most this many. Default: all.")] = None,
    cursor: Annotated[str | None, Option(help="Go on from an earlier listing's next_cursor.")] = None,
    collections: Collections = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """List the videos, with the state of each channel."""
    from reelseek.types import Page

    try:
        with open_library(folder) as library:
            page = library.only(collections).videos(limit=limit, cursor=cursor)
        if not (page.videos or cursor or collections):
            raise empty_library(library.catalog.place)
    except NotFoundError as empty:
        warn(f"reelseek: {empty}")
        page = Page([], None)
    if as_json:
        say_json(page)
        return
    for video in page.videos:
        states = ", ".join(name if state == "done" else f"{name} ({state})" for name, state in video.channels.items())
        say(f"{video.video_id[:10]}  {clock(video.duration_s):>8}  {short(video.path)}  [{states}]")
    if page.next_cursor:
        warn(f"There are more: add --cursor {page.next_cursor}")


def show(name: VideoName, folder: Folder = None, as_json: Json = False) -> None:
    """Show what is known of one video."""
    with open_library(folder) as library:
        print_video(library.video(name), as_json=as_json)


def print_video(video: Video, *, as_json: bool) -> None:
    if as_json:
        say_json(video)
        return
    facts = [
        ("id", video.video_id),
        ("title", video.title),
        ("collection", video.collection),
        *(("path", path) for path in video.paths),
        ("duration", clock(video.duration_s)),
        ("picture", f"{video.width}x{video.height}" if video.width else "none"),
        ("language", video.language or "unknown"),
        *((f"channel {name}", f"{state} {video.errors.get(name, '')}") for name, state in video.channels.items()),
        *((field, value) for field, value in video.metadata.items() if field not in ("title", "language")),
    ]
    for label, value in facts:
        say(f"{label + ':':<21}{', '.join(value) if isinstance(value, list) else value}".rstrip())


def transcript(
    name: VideoName,
    english: Annotated[bool, Option("--english", help="Its translation, if it is in another language.")] = False,
    kind: Annotated[Literal["srt", "vtt"] | None, Option("--format", help="As a subtitle file.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Print what is said in one video."""
    from reelseek.media.captions import as_subtitles
    from reelseek.wire import Transcript

    with open_library(folder) as library:
        lines = library.transcript(name, english=english)
        state = library.video(name).channels.get("speech", "not indexed")
    if not lines:
        warn("Nothing is said in it." if state == "done" else f"It has no transcript: its speech channel is {state}.")
    if as_json:
        say_json(Transcript(lines))
    elif kind:
        say_file(as_subtitles(lines, kind))
    else:
        for line in lines:
            say(f"{span(line.start_s, line.end_s)}  {line.text}")


def clip(
    name: VideoName,
    times: Annotated[list[str], Argument(metavar="START END", help="Such as 1:05-1:20, or 65 80.5.")],
    output: Annotated[Path | None, Option("--output", "-o", help="A new .mp4 file, or a folder.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Cut a stretch of a video into an MP4 file."""
    from reelseek.cli.progress import bars

    start_s, end_s = stretch(times)
    with open_library(folder) as library, bars() as progress:
        if (target := output or Path()).is_dir():
            original = library.original(name)
            target /= original.clip_name(original.span(start_s, end_s))
        cut = library.clip(name, start_s, end_s, target, progress=progress)
    if as_json:
        say_json({"path": str(target.absolute()), **vars(cut)})
    else:
        say(str(target))


def doctor(folder: Folder = None, as_json: Json = False) -> None:
    """Check the installation, the models and the library."""
    from reelseek.doctor import examine
    from reelseek.settings import load_settings

    checks = list(examine(load_settings(library=folder)))
    if as_json:
        say_json({"checks": checks})
    else:
        for check in checks:
            say(f"{check.status:<8}{check.name}: {check.detail}")
    raise Exit(1 if any(check.status == "problem" for check in checks) else 0)
