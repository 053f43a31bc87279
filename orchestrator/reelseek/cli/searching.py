"""The commands that answer queries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from reelseek.cli.indexing import index_in_worker
from reelseek.cli.options import Channels, Collections, Folder, Json, Paths, empty_library, field_values, open_library
from reelseek.cli.output import say, say_json, short, span, warn
from reelseek.errors import UsageError
from reelseek.text import shortened

if TYPE_CHECKING:
    from reelseek.types import Results

Seconds = float | None


def search(
    words: Annotated[list[str] | None, Argument(metavar="TEXT", help="What to look for, in any language.")] = None,
    image: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Look for this picture.")] = None,
    inside: Annotated[Paths, Option("--in", metavar="PATH", help="Index PATH first, and search only there.")] = None,
    top_k: Annotated[int, Option("--top-k", "-k", help="How many hits.")] = 10,
    moments: Annotated[bool, Option("--moments", help="Allow several hits from one video.")] = False,
    rerank: Annotated[bool | None, Option(help="Have the language model order the top 10.")] = None,
    channels: Channels = None,
    collections: Collections = None,
    folders: Annotated[Paths, Option("--folder", metavar="PATH", help="Only videos already indexed there.")] = None,
    language: Annotated[str | None, Option(metavar="CODE", help="Only videos in this language.")] = None,
    min_duration: Annotated[Seconds, Option(metavar="SECONDS", help="Only videos at least this long.")] = None,
    max_duration: Annotated[Seconds, Option(metavar="SECONDS", help="Only videos at most this long.")] = None,
    where: Annotated[list[str] | None, Option(metavar="FIELD=VALUE", help="Only videos with this metadata.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Find the moments that match some words or a picture."""
    from reelseek.retrieval.query import Query
    from reelseek.types import Filter

    text, picture = " ".join(words or ()), image.read_bytes() if image else None
    Query(text, picture, top_k)  # refuses a wrong query now, not after indexing
    if inside and folders:
        raise UsageError("give --in or --folder, not both.")
    if inside and collections and len(collections) > 1:
        raise UsageError("with --in, give one --collection: the one that new videos go into.")
    fields = field_values(where or [])
    wanted = Filter(inside or folders or None, language, min_duration, max_duration, fields, collections)
    with open_library(folder, create=bool(inside)) as library:
        options = {"channels": channels, "collection": collections[0] if collections else None}
        failed = bool(inside and index_in_worker(library.settings, inside, **options).failed)
        found = library.search(
            text,
            image=picture,
            top_k=top_k,
            group_by="moment" if moments else "video",
            channels=channels,
            filter=wanted,
            rerank=rerank,
        )
        if not found.results and not inside and not library.videos(limit=1).videos:
            raise empty_library(library.settings.library)
    if as_json:
        say_json(found)
    else:
        _print(found)
    raise Exit(1 if failed else 0)


def _print(found: Results) -> None:
    if found.degraded:
        warn(f"A model or the index is out of reach, so these were not searched in full: {', '.join(found.degraded)}.")
    good_hits = [hit for hit in found.results if hit.is_good]
    if not found.results:
        say("Nothing found. Check the filters, and that the channels searched have been indexed.")
    elif not good_hits:
        say("No good match. The nearest are:")
    for rank, hit in enumerate(good_hits or found.results, 1):
        mark = "" if hit.is_good else "  (weak)"
        say(f"{rank:>2}. {short(hit.path)}  {span(hit.start_s, hit.end_s)}  {hit.score:.2f}{mark}")
        for evidence in hit.evidence:
            place = f"the {evidence.subject} at {span(evidence.start_s, evidence.end_s)}"
            why = f'"{shortened(evidence.text, 600)}"' if evidence.text else place
            say(f"      {evidence.channel}: {why}")
