import math
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from reelseek.retrieval.bm25 import Bm25
from reelseek.retrieval.frames import widened
from reelseek.retrieval.fusion import combined, moments
from reelseek.retrieval.match import Match, shortlist
from reelseek.retrieval.query import Query
from reelseek.types import Span


def fused(*matches):
    return list(moments(matches, lambda match: Span(match.start_s, match.end_s), "moment"))


@given(st.floats(-9, 9), st.floats(0, 9))
def test_a_poor_match_counts_as_none(best, below):
    assert combined([best, min(best, 0) - below]) == best


def test_channels_that_agree_on_a_time_are_one_better_moment():
    seen, said, later = Match(2, 1, 10, 20, "a", 1), Match(1, 1, 12, 15, "b", 2), Match(1.5, 1, 90, 95, "b", 3)
    first, second = fused(seen, said, later)
    assert (first.span, [match for match, _ in first.evidence], first.odds > 2) == (Span(10, 20), [seen, said], True)
    assert (second.span, second.odds) == (Span(90, 95), 1.5)


def test_a_title_takes_its_time_from_another_good_match_only():
    title = Match(3, 1, 0, math.inf, "a", 1)
    assert [moment.span for moment in fused(title, Match(1, 1, 40, 50, "b", 2))] == [Span(40, 50)]
    assert [moment.span for moment in fused(title, Match(-1, 1, 40, 50, "b", 2))] == [Span(0, math.inf)]


def test_the_search_widens_past_one_long_video():
    videos = np.concatenate([np.zeros(3000, int), np.arange(1, 50)])
    keys = shortlist(lambda limit: (np.arange(len(videos))[:limit], videos[:limit]), Query("x"), 100)
    assert (len(keys), keys[0]) == (100, 0)
    assert set(videos[keys]) >= set(range(10))


def test_rare_terms_carry_a_keyword_match():
    bm25 = Bm25(["the", "quokka"], Counter({"": 1000, "the": 900, "quokka": 2}))
    assert bm25.lookups(filtered=False) == [(["quokka"], False)]
    assert bm25.score("the the the cat") < 0.1 < 0.9 < bm25.score("a quokka smiles")


def test_every_finite_half_widens_exactly():
    halves = np.arange(1 << 16, dtype="<u2").view("<f2")
    finite = halves[np.isfinite(halves)]
    assert np.array_equal(widened(finite.tobytes()), finite.astype(np.float32))


def test_common_words_are_looked_for_in_pairs_unless_one_could_match_alone():
    counts = Counter({"": 10**6, "quokka": 3, "red": 9000, "ball": 8000, "beach": 7000, "the": 800_000})

    def lookups(query, filtered=False):
        return Bm25(query.split(), counts).lookups(filtered=filtered)

    assert lookups("the red ball") == [(["ball", "red", "the"], True)]
    assert lookups("red ball beach") == [(["beach", "ball", "red"], True)]
    assert lookups("red ball beach", filtered=True) == [(["beach", "ball"], False)]
    assert lookups("quokka red ball beach") == [(["quokka"], False), (["beach", "ball", "red"], True)]
    assert lookups("the ball") == [(["ball"], False)]
