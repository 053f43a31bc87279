import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as some

from reelseek.engine import batches
from reelseek.engine.batches import Batcher, by_length
from reelseek_inference.triton.batches import together

BAD = -1


@given(some.lists(some.tuples(some.lists(some.integers(BAD, 9), min_size=1, max_size=4), some.integers(1, 2))))
def test_requests_of_one_shape_share_a_pass_and_a_bad_one_fails_alone(requests):
    passes = []

    def run(rows):
        passes.append(rows)
        if BAD in rows:
            raise ValueError
        return {"sums": rows.sum(1)}

    replies = together(run, [{"rows": np.repeat(rows, width).reshape(-1, width)} for rows, width in requests])
    got = [None if isinstance(reply, ValueError) else reply["sums"].tolist() for reply in replies]
    assert got == [None if BAD in rows else [row * width for row in rows] for rows, width in requests]
    assert None in got or len(passes) == len({width for _, width in requests})


@given(some.lists(some.text(), min_size=1, max_size=50))
def test_sorting_by_length_leaves_each_vector_with_its_text(texts):
    assert by_length(lambda batch: np.array(list(map(hash, batch))), texts).tolist() == list(map(hash, texts))


def test_what_arrives_during_a_pass_shares_the_next():
    passes, running, release = [], threading.Event(), threading.Event()

    def embed(queries):
        passes.append(queries)
        running.set()
        release.wait()
        return np.array(queries)[:, None]

    batcher = Batcher(embed)
    started = [batcher.submit(0)]
    running.wait()
    started += map(batcher.submit, (1, 2, 3))
    started.pop(2).cancel()
    release.set()
    assert [future.result(10).item() for future in started] == [0, 1, 3]
    assert passes == [[0], [1, 3]]


def test_no_query_is_lost_as_an_idle_thread_ends(monkeypatch):
    monkeypatch.setattr(batches, "_LINGER_S", 0)
    batcher = Batcher(lambda queries: np.array(queries)[:, None])
    assert [batcher.submit(number).result(10).item() for number in range(2000)] == [*range(2000)]
