"""The keyword index, over terms that `reelseek.text` has already cut and folded: FTS5 in SQLite, GIN in PostgreSQL."""

import functools
import itertools
from collections import Counter, defaultdict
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

_NONE = np.empty((2, 0), np.int64)
_COUNTS = sql.select(terms).where(terms.c.term.in_(sql.bindparam("terms", expanding=True)))
_FTS5 = """
    SELECT passages.id, passages.video, passages.channel, -bm25(keywords) AS score
    FROM keywords CROSS JOIN passages ON passages.id = keywords.rowid WHERE keywords MATCH :terms {only}
"""
_HELD = "string_to_array(terms, ' ') COLLATE \"C\""
# The formula is FTS5's, so that both databases propose the same passages. OFFSET 0 has a value worked out once.
_GIN = f"""
    WITH asked AS MATERIALIZED (
        SELECT own.term, length.passages::float / total.passages AS usual_length,
               greatest(ln((total.passages - own.passages + 0.5::float) / (own.passages + 0.5)), 1e-6) AS rarity
        FROM terms AS own, terms AS total, terms AS length
        WHERE own.term = ANY(string_to_array(:terms, ' ')) AND total.term = '{ALL}' AND length.term = '{_LENGTH}'
    )
    SELECT id, video, channel, (
        SELECT sum(rarity * times / (times + 1.2 * (0.25 + 0.75::float * cardinality(held) / usual_length)))
        FROM (SELECT *, cardinality(array_positions(held, term)) AS times FROM asked OFFSET 0) AS counted
    ) AS score
    FROM (SELECT id, video, channel, {_HELD} AS held FROM passages WHERE ({{held}}) {{only}} OFFSET 0) AS found
"""
_BEST_OF_EACH = """
    WITH scored AS MATERIALIZED ({scored})
    SELECT channel, id, video FROM (
        SELECT *, row_number() OVER (PARTITION BY channel ORDER BY score DESC, id) AS place FROM scored
    ) AS placed WHERE place <= :limit ORDER BY place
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
    connection: Connection, only: Ints | None, any_of: Sequence[str], paired: bool, limit: int
) -> Mapping[str, Ints]:
    """For each channel, a row of ids and one of videos: the passages that rank best by BM25. If `paired`, they hold
    two of the terms. Finding them costs the same for one channel as for all."""
    pairs = list(itertools.combinations(any_of, 2)) if paired else []
    # A term holds only letters, digits and marks, so neither in quotes nor between spaces can it be read as syntax.
    either = " OR ".join("(" + " AND ".join(f'"{term}"' for term in one) + ")" for one in pairs or zip(any_of))
    values = {"terms": " ".join(any_of) if is_postgres(connection) else either, "limit": limit, "only": only}
    values |= {f"pair{at}": " ".join(pair) for at, pair in enumerate(pairs)}
    found = defaultdict(list)
    for channel, *row in connection.execute(_search(connection.dialect.name, len(pairs), only is not None), values):
        found[channel].append(row)
    return defaultdict(_NONE.copy, {channel: np.array(rows, np.int64).T for channel, rows in found.items()})


@functools.cache
def _search(dialect: str, pairs: int, filtered: bool) -> sql.TextClause:
    held = " OR ".join(f"{_HELD} @> string_to_array(:pair{at}, ' ')" for at in range(pairs))
    only = "AND " + AMONG[dialect].format(column="passages.video", numbers=":only") if filtered else ""
    scored = _FTS5 if dialect == "sqlite" else _GIN
    scored = scored.format(only=only, held=held or f"{_HELD} && string_to_array(:terms, ' ')")
    query = sql.text(_BEST_OF_EACH.format(scored=scored))
    return query.bindparams(sql.bindparam("only", type_=Numbers())) if filtered else query


def _count(connection: Connection, texts: Sequence[str], step: int) -> Counter[str]:
    counted = Counter(term for text in texts for term in {ALL, *text.split()})
    if texts and is_postgres(connection):
        counted[_LENGTH] = sum(len(text.split()) for text in texts)
    upsert(connection, terms, [{"term": term, "passages": count * step} for term, count in counted.items()], add=True)
    return counted
