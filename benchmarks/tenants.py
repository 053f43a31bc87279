"""A search in one collection of many, beside a search of them all and a library that holds only that collection.

python -m benchmarks.tenants [--collections N] [--videos N] [--segments N]      Under `make stack`, on Milvus too.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import libraries
from benchmarks.measure import heading, new_database, seconds
from reelseek import Filter, Library
from reelseek.engine.local import LocalEngine
from reelseek.settings import load_settings

_QUERIES = 100
_OWN = Filter(collections=["c0"])


def places(library: Library, query: str, wanted: Filter | None) -> set[tuple[str, float]]:
    hits = library.search(query, group_by="moment", filter=wanted).results
    return {(Path(hit.path).name, hit.start_s) for hit in hits}


def row(name: str, shared: Library, alone: Library) -> str:
    """The two kinds of search take turns. A query's vectors are cached by then, so the encoders are left out."""
    recalls, one_s, all_s = [], [], []
    for query in itertools.islice(libraries.queries(), _QUERIES):
        expected = places(alone, query, None)
        recalls.append(len(places(shared, query, _OWN) & expected) / len(expected))
        one_s.append(seconds(partial(shared.search, query, filter=_OWN)))
        all_s.append(seconds(partial(shared.search, query)))
    one_ms, all_ms = (1000 * statistics.median(times_s) for times_s in (one_s, all_s))
    return f"| {name} | {statistics.mean(recalls):.3f} | {one_ms:.1f} ms | {all_ms:.1f} ms |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--collections", type=int, default=1000)
    parser.add_argument("--videos", type=int, default=2000)
    parser.add_argument("--segments", type=int, default=10, help="in each video, with as many passages")
    options = parser.parse_args()
    milvus = os.environ.pop("REELSEEK_MILVUS_URI", None)
    heading("faiss-cpu", "pymilvus")
    with contextlib.ExitStack() as held:
        work = Path(held.enter_context(tempfile.TemporaryDirectory()))
        engine = LocalEngine(load_settings().model_cache)

        def opened(name: str, **settings: object) -> Library:
            return held.enter_context(Library(work / name, engine=engine, result_cache_s=0, deadline_s=60, **settings))

        shared, alone = opened("shared"), opened("alone")
        fill = partial(
            libraries.fill, videos=options.videos, segments=options.segments, collections=options.collections
        )
        fill(shared, Path(tempfile.mkdtemp(dir=work)))
        fill(alone, Path(tempfile.mkdtemp(dir=work)), only="c0")
        print("| Stores | Recall of the lone library's hits | One collection | All |\n|---|---|---|---|")
        print(row("Embedded", shared, alone), flush=True)
        if milvus:
            served = opened("served", milvus_uri=milvus, database_url=new_database())
            print(f"Backup: {seconds(partial(shared.backup, work / 'backup')):.0f} s")
            print(f"Restore into PostgreSQL and Milvus: {seconds(partial(served.restore, work / 'backup')):.0f} s")
            served.rebuild_vectors()  # waits for the graph
            print(row("Milvus and PostgreSQL", served, alone))


if __name__ == "__main__":
    main()
