from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.store.catalog.database import REVISION
from reelseek.store.jobs import queue
from reelseek.types import Failure, Report


def change(catalog, function, *arguments):
    with catalog.write(searched=False) as connection:
        return function(connection, *arguments)


def test_each_job_is_taken_once_and_no_cache_is_emptied(catalog):
    revision = change(catalog, lambda connection: connection.scalar(REVISION))
    added = [change(catalog, queue.add, WHOLE_LIBRARY, Path(f"/{number}.mp4"), {}, None).job_id for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        leases = list(pool.map(lambda _: change(catalog, queue.take), range(18)))
    assert sorted(lease.job_id for lease in leases if lease) == sorted(added)
    assert change(catalog, lambda connection: connection.scalar(REVISION)) == revision


def test_a_holder_whose_lease_has_passed_on_changes_nothing(catalog, monkeypatch):
    path = Path("/caf\udce9.mp4")
    job_id = change(catalog, queue.add, WHOLE_LIBRARY.narrowed(roots=[path]), path, {"channels": ["a"]}, None).job_id
    monkeypatch.setattr(queue, "LEASE_S", -1)
    old, new = change(catalog, queue.take), change(catalog, queue.take)
    change(catalog, queue.finish, old, Report(1, 0, []), None)
    assert (change(catalog, queue.renew, old), change(catalog, queue.get, WHOLE_LIBRARY, job_id).state) == (
        False,
        "running",
    )
    change(catalog, queue.finish, new, report := Report(0, 0, [Failure(str(path), "no")]), "no")
    job = change(catalog, queue.get, WHOLE_LIBRARY, job_id)
    assert (job.state, job.report, new.path, new.options) == ("failed", report, path, {"channels": ["a"]})
    assert new.scope.roots == (path,)


def test_a_job_that_keeps_bringing_its_server_down_is_given_up(catalog, monkeypatch):
    job_id = change(catalog, queue.add, WHOLE_LIBRARY, Path("/a.mp4"), {}, None).job_id
    monkeypatch.setattr(queue, "LEASE_S", -1)
    assert [bool(change(catalog, queue.take)) for _ in range(6)] == [True] * 5 + [False]
    assert "server died" in change(catalog, queue.get, WHOLE_LIBRARY, job_id).reason
