"""The commands that converse."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from reelseek.cli.options import Collections, Folder, Json, open_library
from reelseek.cli.output import say, say_json, say_on, short, span, warn
from reelseek.errors import ReelseekError

if TYPE_CHECKING:
    from reelseek.library import Library
    from reelseek.replies import Reply

Picked = Annotated[list[str] | None, Option("--video", metavar="VIDEO", help="Ask about these. May be repeated.")]
ThreadId = Annotated[str | None, Option("--thread", metavar="ID", help="Go on with this conversation.")]


def ask(
    words: Annotated[list[str], Argument(metavar="QUESTION", help="In any language.")],
    videos: Picked = None,
    collections: Collections = None,
    thread_id: ThreadId = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Answer a question from the videos, with citations."""
    with open_library(folder) as library:
        reply = _turn(library.only(collections), " ".join(words), thread_id, videos, as_json=as_json)
    if not as_json and not library.catalog.is_read_only:
        warn(f"To go on, add --thread {reply.thread_id}")


def chat(
    videos: Picked = None,
    collections: Collections = None,
    thread_id: ThreadId = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Converse with the library, a message on each line, until Ctrl-D."""
    failed = False
    with open_library(folder) as whole:
        library = whole.only(collections)
        picked = [library.video(video).video_id for video in videos or ()]
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  (gives `input` editing and history)
        while (message := _next_message()) is not None:
            try:
                if message.strip():
                    thread_id = _turn(library, message, thread_id, picked, as_json=as_json).thread_id
            except KeyboardInterrupt:
                warn("Stopped.")
            except ReelseekError as error:
                warn(f"reelseek: {error}")
                failed = True
    if thread_id and not as_json and not library.catalog.is_read_only:
        warn(f"To go on, add --thread {thread_id}")
    raise Exit(int(failed))


def threads(
    thread_id: Annotated[str | None, Argument(metavar="[ID]", help="Show this one.")] = None,
    delete: Annotated[str | None, Option(metavar="ID", help="Delete this one.")] = None,
    key: Annotated[str | None, Option(metavar="NAME", help="Those of this key, and not your own.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """List the conversations, or show or delete one."""
    from reelseek.wire import History

    value: object
    with open_library(folder) as own:
        library = own if key is None else own.as_key(key)
        if delete is not None:
            library.delete_thread(delete)
            value, lines = {"deleted": delete}, [f"deleted {delete}"]
        elif thread_id is not None:
            value = History(thread_id, turns := library.turns(thread_id))
            lines = [line for turn in turns for line in (f"> {turn.message}", *turn.reply.answer.split("\n"))]
        else:
            value = listed = library.threads(limit=sys.maxsize >> 1)
            lines = [f"{one.thread_id}  {one.began[:10]}  {one.title}" for one in listed.threads]
    if as_json:
        say_json(value)
    for line in () if as_json else lines:
        say(line)


def _next_message() -> str | None:
    try:
        return input("> " if sys.stdin.isatty() and sys.stdout.isatty() else "").removeprefix("\ufeff")
    except EOFError, KeyboardInterrupt:
        return None


def _turn(library: Library, message: str, thread_id: str | None, videos: list[str] | None, *, as_json: bool) -> Reply:
    def listener(name: str, data: Any) -> None:
        if name == "token" and not as_json:
            say_on(data["text"])

    picked = [library.video(video).video_id for video in videos or ()]
    reply = library.ask(message, thread_id=thread_id, video_ids=picked or None, listener=listener)
    if as_json:
        say_json(reply)
        return reply
    say("")
    for number, citation in enumerate(reply.citations, 1):
        say(f"  [{number}] {short(citation.path)}  {span(citation.start_s, citation.end_s)}")
    if reply.results:
        say("Results:" if reply.citations else "The nearest are:")
    for rank, result in enumerate(reply.results, 1):
        say(f"{rank:>2}. {short(result.path)}  {span(result.start_s, result.end_s)}  {result.summary}")
    if reply.degraded:
        warn(f"These did not work in full: {', '.join(reply.degraded)}.")
    return reply
