"""The commands that look after a library: its keys and its backups."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from reelseek.cli.options import Folder, Json, open_library
from reelseek.cli.output import say, say_json, warn

keys = Typer(help="Give a server's callers keys to their own collections.", no_args_is_help=True, rich_markup_mode=None)

KeyName = Annotated[str, Argument(metavar="NAME", help="Whose key it is.")]


@keys.command()
def add(
    name: KeyName,
    collections: Annotated[list[str], Option("--collection", metavar="NAME", help="What it covers. May be repeated.")],
    write: Annotated[bool, Option("--write", help="Let it upload, edit and delete too.")] = False,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Make a key. From now on, the library's servers ask every caller for one."""
    with open_library(folder, create=True) as library:
        key = library.add_key(name, collections, write=write)
    if as_json:
        say_json({"key": key})
    else:
        say(key)
        warn("Keep it now. Only its hash is stored, so it cannot be shown again.")


@keys.command("list")
def list_keys(folder: Folder = None, as_json: Json = False) -> None:
    """List the keys that are in force."""
    with open_library(folder) as library:
        listed = library.keys()
    if as_json:
        say_json({"keys": listed})
        return
    for key in listed:
        say(f"{key.name}  {key.created[:10]}  {'writes' if key.may_write else 'reads'}: {', '.join(key.collections)}")


@keys.command()
def revoke(name: KeyName, folder: Folder = None, as_json: Json = False) -> None:
    """End a key. Running servers refuse it from their next request on."""
    with open_library(folder) as library:
        library.revoke_key(name)
    if as_json:
        say_json({"revoked": name})
    else:
        say(f"revoked {name}")


def backup(
    target: Annotated[str, Argument(metavar="PATH", help="A new or empty folder.")],
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Copy the catalog, threads, keys and uploads. Servers and indexing may go on meanwhile."""
    with open_library(folder) as library:
        written = library.backup(target)
    if as_json:
        say_json({"backup": str(written)})
    else:
        say(f"backed up to {written}")


def restore(
    source: Annotated[str, Argument(metavar="PATH", help="A folder that `backup` wrote.")],
    set_aside: Annotated[
        str | None, Option(metavar="PATH", help="Where to back up what it replaces. Default: in the library's folder.")
    ] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Make the library what a backup holds, in SQLite or PostgreSQL. Servers may go on meanwhile."""
    from reelseek.store.backups import require_backup

    require_backup(Path(source).expanduser())  # before a library is created for it
    with open_library(folder, create=True) as library:
        kept = library.restore(source, set_aside=set_aside)
        place = library.catalog.place
    if as_json:
        say_json({"restored": place, "set_aside": kept and str(kept)})
    else:
        say(f"restored {place}")
    if kept:
        warn(f"What the library held before is backed up in {kept}. Delete it when you no longer need it.")
