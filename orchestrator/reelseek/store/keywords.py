"""The keyword index, over terms that `reelseek.text` has already cut and folded: FTS5 in SQLite, GIN in PostgreSQL."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.schema import passages, terms
from reelseek.store.statements import AMONG, Numbers, batches, is_postgres, upsert
from reelseek.types import Ints

ALL = ""
"""The term that every passage has."""

_LENGTH = " "  # its row adds up the passages' lengths, in PostgreSQL alone: FTS5 keeps that sum itself

_COUNTS = sql.select(terms).where(terms.c.term.in_(sql.bindparam("terms", expanding=True)))
_FTS5 = """
    SELECT passages.id, passages.video FROM keywords CROSS JOIN passages ON passages.id = keywords.rowid
    WHERE keywords MATCH :terms AND passages.channel = :channel {only}
    ORDER BY bm25(keywords), passages.id LIMIT :limit
"""
# The formula is FTS5's, so that both databases propose the same passages. OFFSET 0 has a value worked out once.
_GIN = f"""
    WITH asked AS MATERIALIZED (
        SELECT own.term, length.passages::float / total.passages AS usual_length,
               greatest(ln((total.passages - own.passages + 0.5::float) / (own.passages + 0.5)), 1e-6) AS rarity
        FROM terms AS own, terms AS total, terms AS length
        WHERE own.term = ANY(string_to_array(:terms, ' ')) AND total.term = '{ALL}' AND length.term = '{_LENGTH}'
    )
    SELECT id, video FROM (
        SELECT id, video, string_to_array(terms, ' ') COLLATE "C" AS held FROM passages
        WHERE string_to_array(terms, ' ') COLLATE "C" && string_to_array(:terms, ' ') AND channel = :channel {{only}}
        OFFSET 0
    ) AS found
    ORDER BY (
        SELECT sum(rarity * times / (times + 1.2 * (0.25 + 0.75::float * cardinality(held) / usual_length)))
        FROM (SELECT *, cardinality(array_positions(held, term)) AS times FROM asked OFFSET 0) AS counted
    ) DESC, id LIMIT :limit
"""


def add(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert passages. The database carries them into its index."""
    if rows:
        connection.execute(sql.insert(passages), rows)
        _count(connection, [row["terms"] for row in rows], 1)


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
    # A term holds only letters, digits and marks, so neither in quotes nor between spaces can it be read as syntax.
    asked = " ".join(any_of) if is_postgres(connection) else " OR ".join(f'"{term}"' for term in any_of)
    values = {"terms": asked, "channel": channel, "limit": limit, "only": only}
    rows = connection.execute(_search(connection.dialect.name, filtered=only is not None), values)
    found = np.array([tuple(row) for row in rows], np.int64).reshape(-1, 2)
    return found[:, 0], found[:, 1]


@functools.cache
def _search(dialect: str, *, filtered: bool) -> sql.TextClause:
    query = _FTS5 if dialect == "sqlite" else _GIN
    if not filtered:
        return sql.text(query.format(only=""))
    condition = AMONG[dialect].format(column="passages.video", numbers=":only")
    return sql.text(query.format(only=f"AND {condition}")).bindparams(sql.bindparam("only", type_=Numbers()))


def _count(connection: Connection, texts: Sequence[str], step: int) -> Counter[str]:
    counted = Counter(term for text in texts for term in {ALL, *text.split()})
    if texts and is_postgres(connection):
        counted[_LENGTH] = sum(len(text.split()) for text in texts)
    upsert(connection, terms, [{"term": term, "passages": count * step} for term, count in counted.items()], add=True)
    return counted
