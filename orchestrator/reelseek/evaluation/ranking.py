"""How good a ranking is, query by query, and how sure a mean of that is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ir_measures
import numpy as np

from reelseek.evaluation.cases import Case
from reelseek.evaluation.grounding import iou
from reelseek.types import Hit

# As objects, since ir_measures cannot parse a measure's name under Python 3.14.
_RECALLS = {f"R@{depth}": ir_measures.R @ depth for depth in (1, 3, 5, 10)}
_MEASURES = _RECALLS | {"MRR": ir_measures.RR, "nDCG@10": ir_measures.nDCG @ 10}
_RESAMPLES = 2000

type Scores = dict[str, dict[str, float]]
"""By measure, and then by query. A query that a measure does not apply to is left out of it."""


@dataclass(frozen=True)
class Figure:
    """A mean over `count` queries, with its 95% interval."""

    value: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Figure:
        means = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(1)
        low, high = np.quantile(means, [0.025, 0.975]).tolist()
        return cls(round(float(np.mean(values)), 4), round(low, 4), round(high, 4), len(values))


def ranking_scores(cases: Sequence[Case], found: Mapping[str, Sequence[Hit]]) -> Scores:
    # By rank, since trec_eval would break ties by name, and a reranked list is not in order of score.
    run = {case.id: {hit.video_id: -float(rank) for rank, hit in enumerate(found[case.id])} for case in cases}
    judged = {case.id: {name: label.relevance for name, label in case.labels.items()} for case in cases}
    names = {measure: name for name, measure in _MEASURES.items()}
    scores: Scores = {name: dict.fromkeys(run, 0.0) for name in _MEASURES}
    for metric in ir_measures.iter_calc(list(names), judged, {query: hits for query, hits in run.items() if hits}):
        scores[names[metric.measure]][metric.query_id] = metric.value
    if overlaps := {case.id: _moment_iou(case, found[case.id]) for case in cases if case.spans}:
        scores["moment IoU"] = overlaps
        scores["moment R@1"] = {query: float(overlap >= 0.5) for query, overlap in overlaps.items()}
    return scores


def _moment_iou(case: Case, hits: Sequence[Hit]) -> float:
    """Of the first hit, with the labelled span that it fits best."""
    return max((iou([hit], [span]) for hit in hits[:1] for span in case.spans.get(hit.video_id, ())), default=0.0)
