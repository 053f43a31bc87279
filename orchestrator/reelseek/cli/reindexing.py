"""The command that changes a library's models."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from reelseek.cli.options import Folder, Json, Ray, open_library
from reelseek.cli.output import say, say_json, short, warn
from reelseek.errors import UsageError
from reelseek.text import clock

if TYPE_CHECKING:
    from reelseek.types import Reindexed

Model = Annotated[str | None, Option(metavar="NAME", help="The encoder to change to.")]


def reindex(
    visual_model: Model = None,
    text_model: Model = None,
    sound_model: Model = None,
    speech_model: Annotated[str | None, Option(metavar="NAME", help="The Whisper to transcribe with.")] = None,
    frame_interval: Annotated[float | None, Option(metavar="SECONDS", help="The frame budget to change to.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what it would do, and about how long that takes.")] = False,
    rollback: Annotated[bool, Option("--rollback", help="Undo the last re-index.")] = False,
    drop_old: Annotated[bool, Option("--drop-old", help="Delete the vectors that a rollback would need.")] = False,
    vectors_only: Annotated[
        bool, Option("--vectors-only", help="Run no model: write the vector index again, or move it to Milvus.")
    ] = False,
    ray: Ray = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Change to other models or frame settings. Searches go on meanwhile."""
    from reelseek.cli.progress import resumable

    models = {"visual_model": visual_model, "text_model": text_model, "sound_model": sound_model}
    recipe = {**models, "speech_model": speech_model, "frame_interval_s": frame_interval}
    if (dry_run or any(recipe.values())) + rollback + drop_old + vectors_only > 1:
        raise UsageError("--rollback, --drop-old and --vectors-only each stand alone, with no model and no --dry-run.")
    with open_library(folder, create=False, **recipe) as library:
        if vectors_only:
            written = library.rebuild_vectors()
            _print({"vectors": written}, [f"{name}: {count} vectors" for name, count in written.items()], as_json)
            return
        if drop_old:
            dropped = library.drop_old()
            lines = [f"{channel}: dropped the vectors of {model}" for channel, model in dropped]
            _print({"dropped": dropped}, lines or ["There are no old vectors."], as_json)
            return
        with resumable() as progress:
            change = library.roll_back if rollback else partial(library.reindex, dry_run=dry_run)
            done = change(ray=ray, progress=progress)
    for failure in done.failed:
        warn(f"{short(failure.path)}: {failure.reason}")
    _print(done, _lines(done, went_back=rollback), as_json)
    raise Exit(1 if done.failed else 0)


def _lines(done: Reindexed, *, went_back: bool) -> list[str]:
    lines = [
        f"{one.channel}: {one.old_model} to {one.new_model}, {one.videos} videos of {clock(one.duration_s)} in all"
        + ("" if one.estimate_s is None else f", in about {clock(one.estimate_s)}")
        for one in done.changes
    ]
    if not lines:
        return ["Nothing has changed. Name another model, or other frame settings."]
    if done.switched:
        return [
            *lines,
            "Switched." + ("" if went_back else " --rollback undoes it, and --drop-old frees the old vectors."),
        ]
    return [
        *lines,
        *(
            ["Not switched: those videos would drop out of search. Mend or remove them, and run it again."]
            if done.failed
            else []
        ),
    ]


def _print(value: object, lines: list[str], as_json: bool) -> None:
    if as_json:
        say_json(value)
    for line in () if as_json else lines:
        say(line)
