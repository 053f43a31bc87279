"""How often routing with no language model is right, on model-labelled turns that follow a search.

python -m benchmarks.routing [TURNS.tsv] [--errors]
"""

import argparse
import asyncio
import collections
import csv
from pathlib import Path

from reelseek.agents.intents import Intents
from reelseek.core.scope import WHOLE_LIBRARY
from reelseek.engine.local import LocalEngine
from reelseek.retrieval.query_vectors import QueryVectors
from reelseek.settings import DEFAULT_TEXT_MODEL, load_settings

HELD_OUT = Path(__file__).with_name("turns.tsv")
"""Written apart from the router's examples. Tuning on it spoils it."""
_LABELS = {"about": "follow_up", "summary": "follow_up", "small_talk": "small_talk"}


def routed(engine: LocalEngine, path: Path = HELD_OUT) -> list[dict[str, str]]:
    """Each row, with the label that the router gives it as `found`."""
    intents = Intents(lambda: engine.describe(DEFAULT_TEXT_MODEL), engine, QueryVectors(engine, 0))

    async def route_all(rows):
        return [
            row | {"found": _LABELS.get(await intents.kind(WHOLE_LIBRARY, row["message"], follows=True), "search")}
            for row in rows
        ]

    with path.open(encoding="utf-8-sig", newline="") as file:
        return asyncio.run(route_all(list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", nargs="?", type=Path, default=HELD_OUT)
    parser.add_argument("--errors", action="store_true", help="print the turns that are routed wrongly")
    options, marks = parser.parse_args(), collections.defaultdict(list)
    for row in routed(LocalEngine(load_settings().model_cache), options.turns):
        for group in ("all", row["label"], row["language"]):
            marks[group].append(row["found"] == row["label"])
        if options.errors and row["found"] != row["label"]:
            print(row["label"], "->", row["found"], row["message"])
    print(*(f"{group}: {sum(right)}/{len(right)}" for group, right in marks.items()), sep=", ")
