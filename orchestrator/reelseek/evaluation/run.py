"""An evaluation from its files to its figures."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from reelseek.errors import ModelError, UsageError
from reelseek.evaluation import ablation
from reelseek.evaluation.ablation import Variant
from reelseek.evaluation.answers import answer_scores
from reelseek.evaluation.cases import Case
from reelseek.evaluation.datasets import read_dataset
from reelseek.evaluation.naming import Names
from reelseek.evaluation.ranking import Figure, Scores, ranking_scores
from reelseek.ingest.workers import Progress, unwatched
from reelseek.library import Library
from reelseek.types import Hit

_AT_ONCE = 4


@dataclass(frozen=True)
class Row:
    name: str
    figures: dict[str, Figure]
    change: Figure | None = None
    """In nDCG@10 from the first row, paired by query."""


@dataclass(frozen=True)
class Evaluation:
    queries: int
    rows: list[Row]
    """All queries first, then each kind of query, then the ablation."""
    answers: dict[str, Figure]
    bleu: float | None
    unfinished_videos: int
    """Those in the library with a channel that is pending or has failed."""
    unknown_videos: list[str]
    """One for each label that names no video of the library, or several. Each counts as a video not found."""
    problems: list[str]


def evaluate(
    library: Library,
    queries: Path,
    *,
    judgements: Path | None = None,
    depth: int = 10,
    answers: bool = False,
    ablate: bool = False,
    frames: Sequence[float] = (),
    run_file: Path | None = None,
    progress: Progress = unwatched,
) -> Evaluation:
    dataset, videos = read_dataset(queries, judgements), library.videos().videos
    names = Names(videos, queries.parent)
    cases = list(map(names.resolved, dataset.cases.values()))
    if not names.given:
        raise UsageError(
            f"none of the labelled videos, such as {names.unknown[0]}, is in the library. Index them first."
        )
    found = _search(Variant("all", library), cases, depth, progress)
    if run_file:
        run_file.write_text("".join(_trec(found, names.given)), encoding="utf-8")
    scores = ranking_scores(cases, found)
    rows = [Row("all", _figures(scores))]
    for kind in dict.fromkeys(case.kind for case in cases if case.kind):
        rows.append(Row(f"{kind} queries", _figures(ranking_scores([c for c in cases if c.kind == kind], found))))
    searches = ablation.by_search(library, videos) if ablate else ()
    for variant in itertools.chain(searches, ablation.by_frames(library, videos, frames, progress)):
        other = ranking_scores(cases, _search(variant, cases, depth, progress))
        change = [other["nDCG@10"][query] - value for query, value in scores["nDCG@10"].items()]
        rows.append(Row(variant.name, _figures(other), Figure.of(change)))
    unfinished = sum(set(video.channels.values()) != {"done"} for video in videos)
    counter = itertools.count(1)
    answered, bleu = answer_scores(
        library, cases if answers else [], lambda: progress("answers", next(counter), len(cases))
    )
    return Evaluation(len(cases), rows, _figures(answered), bleu, unfinished, names.unknown, dataset.problems)


def _search(variant: Variant, cases: Sequence[Case], depth: int, progress: Progress) -> dict[str, list[Hit]]:
    found = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        searches = pool.map(lambda case: variant.library.search(case.query, top_k=depth, **variant.options), cases)
        for case, results in zip(cases, searches, strict=True):
            if results.degraded:
                pool.shutdown(cancel_futures=True)
                raise ModelError(f"a search lacked {', '.join(results.degraded)}, so the figures would be wrong.")
            found[case.id] = results.results
            progress(variant.name, len(found), len(cases))
    return found


def _figures(scores: Scores) -> dict[str, Figure]:
    return {measure: Figure.of(list(values.values())) for measure, values in scores.items()}


def _trec(found: Mapping[str, Sequence[Hit]], given: Mapping[str, str]) -> Iterator[str]:
    """A video goes by its name in the labels, and otherwise by its file's. The format is parted by spaces."""
    for query, hits in found.items():
        taken = set(given.values())
        for rank, hit in enumerate(hits, 1):
            stem = Path(hit.path).stem
            taken.add(name := given.get(hit.video_id) or (hit.video_id if stem in taken else stem))
            query_id, video = (quote(text, errors="surrogateescape") for text in (query, name))
            yield f"{query_id} Q0 {video} {rank} {len(hits) + 1 - rank} reelseek\n"
