"""Conversations in PostgreSQL."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelseek import Library, StorageError
from tests.conftest import soon


@pytest.mark.stack
def test_replicas_share_threads_through_a_restart_of_the_database(deployment, postgres, footage, tmp_path):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor() as pool:
        one, two, three = (
            stack.enter_context(Library(tmp_path, deadline_s=2, **deployment.settings)) for _ in range(3)
        )
        assert [page.threads for page in pool.map(Library.threads, (one, two, three))] == [[]] * 3
        assert one.index(footage).failed == []
        first = one.ask("What will they open near the station?")
        assert "bakery" in first.answer
        summary = two.ask("Summarise the first one", thread_id=first.thread_id)
        assert {citation.video_id for citation in summary.citations} == {first.results[0].video_id}

        postgres.kill()
        with pytest.raises(StorageError, match="PostgreSQL is running"):
            one.ask("thanks", thread_id=first.thread_id)
        postgres.start()
        assert [turn.reply for turn in soon(one.turns, first.thread_id)] == [first, summary]
        assert [thread.thread_id for thread in three.threads().threads] == [first.thread_id]
        two.delete_thread(first.thread_id)
        assert deployment.select("SELECT * FROM threads") == deployment.select("SELECT * FROM turns") == []
    assert list(tmp_path.iterdir()) == []
