import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from markdown_it import MarkdownIt

from reelseek.agents.salience import cheapest_path, costs, salient
from reelseek.agents.steps import Note, Steps
from reelseek.replies import Citation
from reelseek.store.catalog.contents import Frame

NOTES = [Note("", Citation(n, n + 1, "id", "path", "title", None)) for n in range(3)]
PIECES = ["[1]", "[3, 2]", "[9]", "[", "]", "(", ")", "!", "<a>", "\n", " ", " ", ".", "。", "好", "word", "2", ","]
PIECES += ["http", "://", "www", "x.org", "@", ":", "\x1b"]


def written(*parts):
    sent = []
    steps = Steps(sent.append, NOTES)
    for part in parts:
        steps.write(part)
    steps.close()
    assert "".join(sent) == steps.text
    return steps


def test_marks_move_to_the_end_and_count_from_the_first_citation():
    steps = written("[3] Boil it.\n\nThen stir [1, 3]. Slowly.\n[2]")
    assert steps.text == "Boil it. [1]\nThen stir. Slowly. [1] [2]"
    assert [citation.start_s for citation in steps.citations] == [2, 0]


def test_words_are_passed_on_as_they_come():
    steps = Steps(lambda text: None, NOTES)
    steps.write("[1] 先把水烧开 and th")
    assert steps.text == "先把水烧开 and"


@settings(max_examples=1500)
@given(strategies.lists(strategies.sampled_from(PIECES), max_size=14).map("".join))
def test_an_answer_is_the_same_however_it_is_cut_and_holds_no_link(text):
    steps = written(f"[1] {text}")
    assert written(*f"[1] {text}").text == steps.text
    assert all(re.search(r" \[\d\]$", line) for line in steps.text.splitlines())
    assert not re.search(r"<(a|img)\b|://|www\.", MarkdownIt().render(steps.text))


@given(
    strategies.integers(1, 9),
    strategies.integers(1, 10),
    strategies.sampled_from([0, 2, 20]),
    strategies.integers(0, 99),
)
def test_the_selector_finds_what_brute_force_finds(frames, count, gamma, seed):
    random = np.random.default_rng(seed)
    cost = costs(random.standard_normal((frames, 4), np.float32), np.sort(random.random(frames)), gamma)

    def total(path):
        return sum(cost[a, b] for a, b in itertools.pairwise(path))

    path = cheapest_path(cost, count)
    assert path == sorted(set(path)) and len(path) == min(count, frames)
    assert total(path) == pytest.approx(min(map(total, itertools.combinations(range(frames), len(path)))))


def test_the_selector_does_not_miss_a_short_shot():
    shots = [0] * 30 + [1] * 2 + [2] * 60
    frames = [Frame(at, at + 1, np.eye(3, dtype=np.float16)[shot]) for at, shot in enumerate(shots)]
    assert [int(frame.vector.argmax()) for frame in salient(frames, 3)] == [0, 1, 2]
