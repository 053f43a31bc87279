"""The `reelseek` command. Heavy modules are imported inside commands, so that --help is instant."""

import contextlib
import io
import os
import sys

import typer

from reelseek.cli import browsing, chatting, evaluating, exporting, indexing, owning, reindexing, searching, serving
from reelseek.cli.output import warn
from reelseek.errors import ReelseekError, UsageError

app = typer.Typer(
    help="Find the moment in a video library by what is seen, said, written or heard.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(indexing.index)
app.command()(searching.search)
app.command()(chatting.ask)
app.command()(chatting.chat)
app.command()(chatting.threads)
app.command("list")(browsing.list_videos)
app.command()(browsing.show)
app.command()(browsing.transcript)
app.command()(browsing.clip)
app.command()(indexing.edit)
app.command()(indexing.remove)
app.command()(reindexing.reindex)
app.command()(owning.backup)
app.command()(owning.restore)
app.command()(evaluating.evaluate)
app.command()(browsing.doctor)
app.command()(serving.serve)
app.command()(serving.mcp)
app.add_typer(owning.keys, name="keys")
app.add_typer(exporting.app, name="export")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except SystemExit as finished:
        _leave(int(finished.code or 0))
    except ReelseekError as error:
        warn(f"reelseek: {error}")
        _leave(2 if isinstance(error, UsageError) else 1)
    except ModuleNotFoundError as error:  # as in the API's image, which has one group of dependencies
        warn(f"reelseek: this needs {error.name}, which is not installed. A plain `pip install` of Reelseek has it.")
        _leave(1)


def _leave(status: int) -> None:
    """The library is closed by now, and freeing the models piece by piece would take a third of a second."""
    with contextlib.suppress(BrokenPipeError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)
