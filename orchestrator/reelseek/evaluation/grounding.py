"""MAGNET's measures of a cited answer: MTGS and STEM. docs/evaluation.md gives the denominators."""

import itertools
import statistics
from collections.abc import Mapping, Sequence

from scipy.optimize import linear_sum_assignment

from reelseek.evaluation.cases import Step
from reelseek.types import Floats, Span

_ALIKE = 0.5

type Cited = Mapping[str, Sequence[Span]]


def iou(ours: Sequence[Span], theirs: Sequence[Span]) -> float:
    """Of the times that each side covers, however its spans overlap."""
    edges_s = sorted({edge_s for span in (*ours, *theirs) for edge_s in (span.start_s, span.end_s)})
    parts = [Span(*ends) for ends in itertools.pairwise(edges_s)]
    a, b = ({part for part in parts if any(map(part.shared_s, side))} for side in (ours, theirs))
    return sum(part.length_s for part in a & b) / (sum(part.length_s for part in a | b) or 1)


def mtgs(cited: Cited, truth: Cited) -> float:
    """The mean IoU over the videos that are in both; 0 if none is."""
    return statistics.mean([iou(cited[video], truth[video]) for video in cited.keys() & truth.keys()] or [0.0])


def stem(steps: Sequence[Step], truth: Sequence[Step], similarity: Floats) -> dict[str, float]:
    """`similarity` has a row for each of `steps`. A measure with nothing to count is left out."""
    alike = similarity >= _ALIKE
    # A pair that is too unlike gains nothing, so that it cannot take a step from a pair that counts.
    pairs = [
        pair for pair in zip(*linear_sum_assignment(similarity * alike, maximize=True), strict=True) if alike[pair]
    ]
    turns = sorted(right for _, right in pairs)
    placed = [(steps[ours].spans, truth[right].spans) for ours, right in pairs if truth[right].spans]
    shares = {
        "missing": (len(truth) - len(pairs), len(truth)),
        "invented": (len(steps) - len(pairs), len(steps)),
        "misordered": (sum(right != turn for (_, right), turn in zip(pairs, turns, strict=True)), len(pairs)),
        "wrong videos": (sum(len(a.keys() - b) for a, b in placed), sum(len(a) for a, _ in placed)),
        "missed videos": (sum(len(b.keys() - a) for a, b in placed), sum(len(b) for _, b in placed)),
        "IoU": (sum(mtgs(a, b) for a, b in placed), len(placed)),
    }
    return {f"STEM {name}": part / whole for name, (part, whole) in shares.items() if whole}
