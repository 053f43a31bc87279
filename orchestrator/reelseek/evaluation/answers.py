"""Asking each question, and scoring the answers."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sacrebleu

from reelseek.errors import ModelError
from reelseek.evaluation.cases import Case, Step
from reelseek.evaluation.grounding import mtgs, stem
from reelseek.evaluation.ranking import Scores
from reelseek.library import Library
from reelseek.replies import Citation, Reply
from reelseek.types import Span

_MARKS = re.compile(r"(?: \[\d+\])+$")


def answer_scores(library: Library, cases: Sequence[Case], done: Callable[[], None]) -> tuple[Scores, float | None]:
    """With BLEU-4, which belongs to the whole set and to no one question."""
    scores: Scores = {}
    written: list[tuple[str, str]] = []
    for case in cases:
        reply = library.ask(case.query)
        library.delete_thread(reply.thread_id)
        if reply.degraded:
            raise ModelError(f"an answer lacked {', '.join(reply.degraded)}, so the figures would be wrong.")
        cited, right = _by_video(reply.citations), {name for name, label in case.labels.items() if label.relevance > 0}
        found = {"cited recall": len(right & cited.keys()) / len(right)}
        if case.spans:
            found["MTGS"] = mtgs(cited, case.spans)
        if case.steps:
            steps = steps_of(reply)
            texts = [step.text for step in (*steps, *case.steps)]
            ours, theirs = np.split(
                library.engine.embed_passages(library.settings.encoder("text"), texts), [len(steps)]
            )
            found |= stem(steps, case.steps, ours @ theirs.T)
            written.append((" ".join(texts[: len(steps)]), " ".join(texts[len(steps) :])))
        for measure, value in found.items():
            scores.setdefault(measure, {})[case.id] = value
        done()
    answers, references = [answer for answer, _ in written], [reference for _, reference in written]
    return scores, round(sacrebleu.corpus_bleu(answers, [references]).score, 2) if written else None


def steps_of(reply: Reply) -> list[Step]:
    """A line that cites nothing, such as a refusal, is no step."""
    return [
        Step(line[: marks.start()], _by_video(reply.citations[int(n) - 1] for n in re.findall(r"\d+", marks[0])))
        for line in reply.answer.splitlines()
        if (marks := _MARKS.search(line))
    ]


def _by_video(citations: Iterable[Citation]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for citation in citations:
        spans.setdefault(citation.video_id, []).append(Span(citation.start_s, citation.end_s))
    return spans
