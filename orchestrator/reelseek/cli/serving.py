"""The commands that answer other programs."""

import contextlib
import threading
from typing import Annotated

from typer import Argument, Option

from reelseek.cli.indexing import index_in_worker
from reelseek.cli.options import Collections, Folder, Json, Paths, open_library
from reelseek.cli.output import say_json, warn
from reelseek.errors import ReelseekError, UsageError


def serve(
    paths: Annotated[Paths, Argument(metavar="[PATH]...", help="Index these first. They are roots too.")] = None,
    roots: Annotated[Paths, Option("--root", metavar="PATH", help="Let callers have files here indexed.")] = None,
    host: Annotated[str, Option(help="Any address but this machine's own needs a key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Serve the web page and the HTTP API. Videos that another process indexes show up at once."""
    from reelseek.api import server
    from reelseek.places import canonical_roots, is_gone

    first, allowed = canonical_roots(paths or ()), canonical_roots(roots or ())
    if missing := [root for root in allowed if is_gone(str(root))]:
        raise UsageError(f"the root {missing[0]} does not exist.")
    with open_library(folder, create=True) as library, server.listen(library, host, port) as listener:
        if paths:
            index_in_worker(library.settings, paths, scope=library.scope.narrowed(roots=[*first, *allowed]))
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if as_json:
            say_json({"url": url})
        warn(f"Serving {library.catalog.place} at {url}")
        server.serve(library, listener, [*first, *allowed])


def mcp(collections: Collections = None, folder: Folder = None, as_json: Json = False) -> None:
    """Give an assistant the tools search, transcript, frame and ask, over stdin and stdout."""
    from reelseek.mcp import create_server

    def warm_up() -> None:
        with contextlib.suppress(ReelseekError):  # the first search reports it
            library.warm_up()

    with open_library(folder) as library:
        server = create_server(library.only(collections))
        threading.Thread(target=warm_up, daemon=True).start()
        server.run()
