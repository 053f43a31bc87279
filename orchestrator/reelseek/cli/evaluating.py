"""The command that measures a library against labelled queries."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from reelseek.cli.options import Folder, Json, open_library
from reelseek.cli.output import say, say_json, warn
from reelseek.errors import UsageError

if TYPE_CHECKING:
    from reelseek.evaluation.run import Evaluation

_SHOWN = 5


def evaluate(
    queries: Annotated[Path, Argument(exists=True, help="CSV or JSON Lines, or AVHaystacks' folder.")],
    judgements: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Labels by query id.")] = None,
    depth: Annotated[int, Option(min=10, max=1000, help="How many videos are ranked for each query.")] = 10,
    answers: Annotated[bool, Option("--answers", help="Also ask each query, and score the answer.")] = False,
    ablate: Annotated[bool, Option("--ablate", help="Also vary the channels, weights and rerank.")] = False,
    frames: Annotated[
        list[float] | None, Option(min=0.25, metavar="SECONDS", help="Also try a frame in so many. May be repeated.")
    ] = None,
    run_file: Annotated[Path | None, Option("--run", dir_okay=False, help="Write the ranking for trec_eval.")] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Measure search, and answers, against labelled queries."""
    from reelseek.cli.progress import bars
    from reelseek.evaluation import run

    if run_file and not run_file.parent.is_dir():
        raise UsageError(f"there is no folder {run_file.parent} to write {run_file.name} in.")
    if run_file and run_file.exists() and any(map(run_file.samefile, filter(None, (queries, judgements)))):
        raise UsageError(f"--run would overwrite the labels in {run_file.name}. Name another file.")
    with open_library(folder) as library, bars() as progress:
        found = run.evaluate(
            library,
            queries,
            judgements=judgements,
            depth=depth,
            answers=answers,
            ablate=ablate,
            frames=frames or (),
            run_file=run_file,
            progress=progress,
        )
    if found.unfinished_videos:
        warn(f"{found.unfinished_videos} videos are not fully indexed. `reelseek list` shows which.")
    if unknown := found.unknown_videos:
        some = ", ".join(list(dict.fromkeys(unknown))[:_SHOWN])
        warn(f"{len(unknown)} labels name no video of the library, or several, and count as not found: {some}")
    for problem in found.problems[:_SHOWN]:
        warn(f"Not scored: {problem}")
    if len(found.problems) > _SHOWN:
        warn(f"{len(found.problems) - _SHOWN} more are not scored. --json lists them all.")
    say_json(found) if as_json else _print(found)


def _print(found: Evaluation) -> None:
    """As Markdown, which reads well in a terminal too."""
    measures, varied = list(found.rows[0].figures), any(row.change for row in found.rows)
    table = [["", "Queries", *measures, "95% interval of nDCG@10", *(["Change"] if varied else [])]]
    for row in found.rows:
        own, change = row.figures["nDCG@10"], row.change
        values = [f"{row.figures[measure].value:.3f}" if measure in row.figures else "" for measure in measures]
        paired = f"{change.value:+.3f} ({change.low:+.3f} to {change.high:+.3f})" if change else ""
        table.append(
            [row.name, str(own.count), *values, f"{own.low:.3f} to {own.high:.3f}", *([paired] if varied else [])]
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in (table[0], ["-" * width for width in widths], *table[1:]):
        say(f"| {' | '.join(map(str.ljust, cells, widths, strict=False))} |")
    for measure, figure in found.answers.items():
        say(f"{measure}: {figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f}, {figure.count} questions)")
    if found.bleu is not None:
        say(f"BLEU-4: {found.bleu:.2f}")
