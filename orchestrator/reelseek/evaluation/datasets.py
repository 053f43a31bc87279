"""Reading labelled queries: a user's own, MSR-VTT 1k-A, MultiVENT 2.0 and AVHaystacks."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reelseek.errors import InputError
from reelseek.evaluation.cases import Case, Label, Step
from reelseek.media.tables import Row, first_cell, read_rows
from reelseek.text import fold, tidy
from reelseek.types import Span

_QUERY = ("query", "sentence", "question", "caption", "text")
_ID = ("query_id", "qid", "key", "id")
_VIDEO = ("video", "file", "path", "file_name", "filename", "video_id", "doc_id")
_START, _END = ("start_s", "start"), ("end_s", "end")
_CLOCK = re.compile(r"(?:\d+:){0,2}\d+(?:[.,]\d+)?(?:[eE][+-]?\d\d?)?")
_NUMBERING = re.compile(r"(?:^|(?<=[.!?]\s))\s*(?:step )?\d+[.):]\s+|\n", re.I)


@dataclass
class Dataset:
    cases: dict[str, Case] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """A sentence for each part of the files that is not scored."""


def read_dataset(queries: Path, judgements: Path | None = None) -> Dataset:
    """`queries` is a table, or a folder of AVHaystacks' topics. `judgements` label its queries by id."""
    dataset, topics = Dataset(), queries / "QA" if (queries / "QA").is_dir() else queries
    for path in sorted(topics.glob("*.json")) if queries.is_dir() else [queries]:
        with _naming(path):
            for line, row in read_rows(path, _QUERY, "queries"):
                _add_query(dataset, row, f"line {line}", path.stem if queries.is_dir() else "")
    if judgements:
        with _naming(judgements):
            for line, row in read_rows(judgements, _ID, "queries"):
                if case := dataset.cases.get(first_cell(row, _ID)):
                    _add_label(case, row, f"line {line}")
                else:
                    dataset.problems.append(
                        f"{judgements.name}: line {line} judges a query that is not in {queries.name}."
                    )
    for case in list(dataset.cases.values()):
        if not any(label.relevance > 0 for label in case.labels.values()):
            dataset.problems.append(f"the query {dataset.cases.pop(case.id).query!r} has no right video.")
    if not dataset.cases:
        raise InputError(
            f"{queries.name} holds no query with a right video. "
            f"Give each a column called one of: {', '.join(_VIDEO)}; or give --judgements."
        )
    return dataset


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(path.name) else f"{path.name}: {error}") from error


def _add_query(dataset: Dataset, row: Row, place: str, topic: str) -> None:
    """Rows with one id, or with no id and the same words, are one query."""
    if not (query := first_cell(row, _QUERY)):
        raise InputError(f"{place} has no query. Call its field one of: {', '.join(_QUERY)}.")
    key = "/".join(filter(None, (topic, first_cell(row, _ID) or fold(query))))
    case = dataset.cases.setdefault(key, Case(key, query, kind=fold(first_cell(row, ("kind",))), folder=topic))
    if fold(case.query) != fold(query):
        raise InputError(f"{place} gives the id {key} to a second query.")
    _add_label(case, row, place)
    for name, spans in _timestamps(row, place, dataset.problems).items():
        case.labels.setdefault(name, Label()).spans += spans
    answer = row.get("steps") or row.get("answer") or []
    for part in answer if isinstance(answer, list) else _NUMBERING.split(str(answer)):
        step = part if isinstance(part, dict) else {"text": part}
        if text := first_cell(step, ("text", "step")):
            case.steps.append(Step(text, _timestamps(step, place, dataset.problems)))


def _add_label(case: Case, row: Row, place: str) -> None:
    if not (name := first_cell(row, _VIDEO)):
        return
    grade, start, end = first_cell(row, ("relevance",)) or "1", first_cell(row, _START), first_cell(row, _END)
    if not (whole := re.fullmatch(r"(-?\d{1,6})(?:[.,]0*)?", grade)):
        raise InputError(f"{place} has a relevance of {grade!r}, which is no whole number.")
    label = case.labels.setdefault(name, Label(0))
    label.relevance = max(label.relevance, int(whole[1]))
    if start or end:
        if not (span := _span(start, end)):
            raise InputError(
                f"{place} runs from {start!r} to {end!r}. Give two rising times, as seconds or as 1:02:03."
            )
        label.spans.append(span)


def _timestamps(row: Row, place: str, problems: list[str]) -> dict[str, list[Span]]:
    """AVHaystacks' `{file: [[start, end]]}`. Some of its published spans are empty or run backwards."""
    given = row.get("timestamps") or {}
    if not isinstance(given, dict) or not all(isinstance(pairs, list) for pairs in given.values()):
        raise InputError(f"{place}: timestamps should give each video a list of [start, end].")
    found: dict[str, list[Span]] = {tidy(name): [] for name in given}
    for name, pair in ((name, pair) for name, pairs in given.items() for pair in pairs):
        if isinstance(pair, list) and len(pair) == 2 and (span := _span(*map(str, pair))):
            found[tidy(name)].append(span)
        else:
            problems.append(f"{pair} in {name} is no span of time.")
    return found


def _span(start: str, end: str) -> Span | None:
    start_s, end_s = _seconds(start), _seconds(end)
    return Span(start_s, end_s) if start_s < end_s else None


def _seconds(text: str) -> float:
    parts = text.replace(",", ".").split(":") if _CLOCK.fullmatch(text) else ["nan"]
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
