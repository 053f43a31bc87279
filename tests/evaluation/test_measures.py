"""Each measure on an example that is worked by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some

from reelseek.evaluation.cases import Case, Label, Step
from reelseek.evaluation.grounding import iou, mtgs, stem
from reelseek.evaluation.ranking import Figure, ranking_scores
from reelseek.types import Hit, Span


def hits(*videos, span=(0, 1)):
    return [Hit(*span, video, "", "", 0.5, []) for video in videos]


def test_rankings():
    graded = Case("graded", "", {"a": Label(3), "b": Label(1), "c": Label(0)})
    timed = Case("timed", "", {"a": Label(1, [Span(0, 2), Span(10, 20)])})
    found = {"graded": hits("c", "b", "a"), "timed": hits("a", span=(12, 24)), "none": []}
    scores = ranking_scores([graded, timed, Case("none", "", {"a": Label()})], found)
    assert scores["R@1"] == {"graded": 0, "timed": 1, "none": 0}
    assert scores["MRR"] == {"graded": 0.5, "timed": 1, "none": 0}
    assert scores["nDCG@10"]["graded"] == pytest.approx((1 / math.log2(3) + 3 / 2) / (3 + 1 / math.log2(3)))
    assert (scores["moment IoU"], scores["moment R@1"]) == ({"timed": pytest.approx(8 / 14)}, {"timed": 1})


def test_an_interval_is_about_two_standard_errors_and_the_same_every_time():
    figure = Figure.of([0.0, 1.0] * 50)
    assert (figure.low, figure.value, figure.high) == pytest.approx((0.4, 0.5, 0.6), abs=0.015)
    assert figure == Figure.of([0.0, 1.0] * 50)


def test_mtgs_merges_spans_and_counts_only_shared_videos():
    cited = {"a": [Span(0, 10), Span(5, 20)], "b": [Span(0, 4)], "wrong": [Span(0, 9)]}
    truth = {"a": [Span(10, 30), Span(40, 50)], "b": [Span(0, 4)], "missed": [Span(0, 9)]}
    assert mtgs(cited, truth) == pytest.approx((10 / 40 + 1) / 2)
    assert mtgs({"wrong": [Span(0, 1)]}, truth) == 0


def test_stem():
    truth = [Step("", {"a": [Span(0, 10)], "b": [Span(0, 5)]}), Step("", {"a": [Span(20, 30)]}), *[Step("", {})] * 2]
    steps = [Step("", {"a": [Span(20, 25)], "c": [Span(0, 1)]}), Step("", {"a": [Span(0, 10)]}), Step("", {})]
    # Taking the best pair first would match the first step to the first, and leave the second with none.
    similarity = np.array([[0.9, 0.8, 0, 0], [0.7, 0.1, 0, 0], [0, 0, 0.49, 0]])
    expected = {"missing": 2 / 4, "invented": 1 / 3, "misordered": 1, "wrong videos": 1 / 3, "missed videos": 1 / 3}
    assert stem(steps, truth, similarity) == pytest.approx(
        {f"STEM {k}": v for k, v in (expected | {"IoU": 0.75}).items()}
    )
    assert stem([], truth, np.empty((0, 4))) == {"STEM missing": 1}


SPANS = some.lists(some.tuples(some.integers(0, 30), some.integers(1, 9)), max_size=5)


@given(SPANS, SPANS)
def test_iou_is_that_of_the_seconds_covered(ours, theirs):
    a, b = ({second for start, length in side for second in range(start, start + length)} for side in (ours, theirs))
    spans = ([Span(start, start + length) for start, length in side] for side in (ours, theirs))
    assert iou(*spans) == pytest.approx(len(a & b) / max(len(a | b), 1))
