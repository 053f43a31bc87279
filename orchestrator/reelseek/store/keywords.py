"""The keyword index: SQLite's FTS5 over terms that `reelseek.text` has already cut and folded."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog import batches, upsert
from reelseek.store.schema import passages, terms
from reelseek.types import Ints

ALL = ""
"""The term that every passage has."""

_COUNTS = sql.select(terms).where(terms.c.term.in_(sql.bindparam("terms", expanding=True)))
_SEARCH = sql.text("""
    SELECT passages.id, passages.video FROM keywords CROSS JOIN passages ON passages.id = keywords.rowid
    WHERE keywords MATCH :terms AND passages.channel = :channel
      AND (:only IS NULL OR passages.video IN (SELECT value FROM json_each(:only)))
    ORDER BY bm25(keywords) LIMIT :limit
""")


def add(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert passages. Triggers carry them into the full-text table."""
    if rows:
        connection.execute(sql.insert(passages), rows)
        _count(connection, (row["terms"] for row in rows), 1)


def remove(connection: Connection, condition: sql.ColumnElement[bool]) -> None:
    gone = connection.scalars(sql.delete(passages).where(condition).returning(passages.c.terms)).all()
    for batch in batches(_count(connection, gone, -1)):
        connection.execute(sql.delete(terms).where(terms.c.term.in_(batch), terms.c.passages == 0))


def counts(connection: Connection, wanted: Iterable[str]) -> Counter[str]:
    """How many passages hold each term, and `ALL`."""
    return Counter({row.term: row.passages for row in connection.execute(_COUNTS, {"terms": [ALL, *wanted]})})


def search(
    connection: Connection, channel: str, any_of: Sequence[str], limit: int, only: Ints | None
) -> tuple[Ints, Ints]:
    """The ids and the videos of the passages that rank best by BM25."""
    # A term holds only letters, digits and marks, so in quotes it cannot be read as syntax.
    values = {"terms": " OR ".join(f'"{term}"' for term in any_of), "channel": channel, "limit": limit}
    rows = connection.execute(_SEARCH, values | {"only": None if only is None else json.dumps(only.tolist())})
    found = np.array([tuple(row) for row in rows], np.int64).reshape(-1, 2)
    return found[:, 0], found[:, 1]


def _count(connection: Connection, texts: Iterable[str], step: int) -> Counter[str]:
    counted = Counter(term for text in texts for term in {ALL, *text.split()})
    upsert(connection, terms, [{"term": term, "passages": count * step} for term, count in counted.items()], add=True)
    return counted
