"""Lines into passages, and frames into segments."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reelseek.channels.passages import passages
from reelseek.channels.segments import segments
from reelseek.types import Line

REFERENCE = np.eye(8, dtype=np.float32)


def test_passages_are_sentences_and_pairs_of_them():
    lines = [Line(0, 2, "The bridge was finished"), Line(2, 6, "early in May. It opened to traffic in the autumn.")]
    first, second = "The bridge was finished early in May.", "It opened to traffic in the autumn."
    assert [passage.text for passage in passages(lines)] == [first, second, f"{first} {second}"]


@given(st.lists(st.tuples(st.floats(0, 10), st.floats(0.1, 8), st.text("ab 雪。.?", max_size=400)), max_size=12))
def test_passages_lose_no_text_and_stay_short(parts):
    lines, clock_s = [], 0.0
    for pause_s, length_s, text in parts:
        lines.append(Line(clock_s + pause_s, clock_s := clock_s + pause_s + length_s, text))
    found = list(passages(lines))
    assert "".join("".join(p.text for p in found).split()).startswith("".join("".join(x.text for x in lines).split()))
    assert all(0 <= passage.length_s <= 30.02 for passage in found)


@given(st.lists(st.tuples(st.floats(0.04, 100), st.integers(0, 7)), min_size=1, max_size=60))
def test_segments_tile_the_video_in_at_most_thirty_seconds(frames):
    edges_s = np.array([0, *itertools.accumulate(length_s for length_s, _ in frames)])
    found = list(segments(REFERENCE[[look for _, look in frames]], edges_s, REFERENCE))
    assert [0, *(s.edges_s[-1] for s in found)] == [*(s.edges_s[0] for s in found), edges_s[-1]]
    assert all(np.ptp(s.edges_s) <= 30 + 1e-6 and len(s.frames) == len(s.edges_s) - 1 for s in found)
    assert [np.linalg.norm(s.vector) for s in found] == pytest.approx([1] * len(found), abs=1e-3)


def test_a_segment_ends_where_the_scene_changes():
    found = segments(REFERENCE[[0] * 11 + [1] * 9], np.arange(0, 41, 2.0), REFERENCE)
    assert [segment.edges_s[-1] for segment in found] == [22, 40]
