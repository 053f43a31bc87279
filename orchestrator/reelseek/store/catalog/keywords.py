"""The keyword index, over terms that `reelseek.text` has already cut and folded: FTS5 in SQLite, GIN in PostgreSQL."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog.schema import collection_terms, passages, terms, videos
from reelseek.store.catalog.statements import AMONG, Numbers, among, batches, is_postgres, upsert
from reelseek.types import Ints

ALL = ""
"""The term that every passage has."""

_LENGTH = " "  # its row adds up the passages' lengths, in PostgreSQL alone: FTS5 keeps that sum itself

_NONE = np.empty((2, 0), np.int64)
_COUNTS = sql.select(terms).where(terms.c.term.in_(sql.bindparam("terms", expanding=True)))
_COUNTS_IN = (
    sql.select(collection_terms.c.term, sql.func.sum(collection_terms.c.passages))
    .where(collection_terms.c.collection.in_(sql.bindparam("collections", expanding=True)))
    .where(collection_terms.c.term.in_(sql.bindparam("terms", expanding=True)))
    .group_by(collection_terms.c.term)
)
_MOST_PURGED = 50_000  # passages; rewriting the index of that many takes about a tenth of a second
_USUAL_LENGTH = 20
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


def add(connection: Connection, video: int, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert a video's passages. The database carries them into its index."""
    if rows:
        connection.execute(sql.insert(passages), rows)
        _count(connection, video, [row["terms"] for row in rows], 1)


def remove(connection: Connection, video: int, condition: sql.ColumnElement[bool]) -> None:
    """Delete those of a video's passages that meet `condition`."""
    own = sql.delete(passages).where(passages.c.video == video, condition)
    if gone := connection.scalars(own.returning(passages.c.terms)).all():
        _count(connection, video, gone, -1)


def purge(connection: Connection) -> None:
    """FTS5 keeps the words of deleted passages in its pages until it merges them. A small index is merged now."""
    if not is_postgres(connection) and counts(connection, [])[ALL] <= _MOST_PURGED:
        connection.exec_driver_sql("INSERT INTO keywords (keywords) VALUES ('optimize')")


def recount_lengths(connection: Connection) -> None:
    """After rows have been copied from a catalog that may be of the other kind."""
    connection.execute(sql.delete(terms).where(terms.c.term == _LENGTH))
    if is_postgres(connection):
        total = connection.exec_driver_sql("SELECT sum(cardinality(string_to_array(terms, ' '))) FROM passages")
        connection.execute(sql.insert(terms), {"term": _LENGTH, "passages": total.scalar() or 0})


def counts(connection: Connection, wanted: Iterable[str]) -> Counter[str]:
    """How many passages hold each term, and `ALL`."""
    return Counter({row.term: row.passages for row in connection.execute(_COUNTS, {"terms": [ALL, *wanted]})})


def counts_in(connection: Connection, collections: Collection[str], wanted: Iterable[str]) -> Counter[str]:
    """As `counts`, in these collections."""
    rows = connection.execute(_COUNTS_IN, {"collections": list(collections), "terms": [ALL, *wanted]})
    return Counter({term: int(count) for term, count in rows})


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
    return _by_channel(found)


def scan(
    connection: Connection, only: Ints, any_of: Sequence[str], paired: bool, limit: int, holders: Counter[str]
) -> Mapping[str, Ints]:
    """As `search`, by reading the passages of the videos `only`. `holders` has their counts of the terms."""
    rarity = {
        term: max(math.log((holders[ALL] - holders[term] + 0.5) / (holders[term] + 0.5)), 1e-6) for term in any_of
    }
    patterns = {f"term{at}": f"% {term} %" for at, term in enumerate(any_of)}
    scored = []
    for key, video, channel, text in connection.execute(_scan(len(any_of)), patterns | {"only": only}):
        held = text.split()
        times = {term: held.count(term) for term in rarity.keys() & held}
        if len(times) > paired:
            damping = 1.2 * (0.25 + 0.75 * len(held) / _USUAL_LENGTH)
            score = sum(rarity[term] * count / (count + damping) for term, count in times.items())
            scored.append((-score, key, video, channel))
    found: dict[str, list[list[int]]] = defaultdict(list)
    for _, key, video, channel in sorted(scored):
        if len(found[channel]) < limit:
            found[channel].append([key, video])
    return _by_channel(found)


def _by_channel(found: Mapping[str, list[list[int]]]) -> Mapping[str, Ints]:
    return defaultdict(_NONE.copy, {channel: np.array(rows, np.int64).T for channel, rows in found.items()})


@functools.cache
def _scan(term_count: int) -> sql.Executable:
    padded = " " + passages.c.terms + " "
    holds_any = sql.or_(*(padded.like(sql.bindparam(f"term{at}")) for at in range(term_count)))
    return sql.select(*passages.c["id", "video", "channel", "terms"]).where(among(passages.c.video, "only"), holds_any)


@functools.cache
def _search(dialect: str, pairs: int, filtered: bool) -> sql.TextClause:
    held = " OR ".join(f"{_HELD} @> string_to_array(:pair{at}, ' ')" for at in range(pairs))
    only = "AND " + AMONG[dialect].format(column="passages.video", numbers=":only") if filtered else ""
    scored = _FTS5 if dialect == "sqlite" else _GIN
    scored = scored.format(only=only, held=held or f"{_HELD} && string_to_array(:terms, ' ')")
    query = sql.text(_BEST_OF_EACH.format(scored=scored))
    return query.bindparams(sql.bindparam("only", type_=Numbers())) if filtered else query


def _count(connection: Connection, video: int, texts: Sequence[str], step: int) -> None:
    """Add a video's passages to the counts of the library and of its collection, or with -1 take them away."""
    counted = Counter(term for text in texts for term in {ALL, *text.split()})
    collection = connection.scalar(sql.select(videos.c.collection).where(videos.c.id == video))
    _add_counts(connection, collection_terms, counted, step, collection=collection)
    if is_postgres(connection):
        counted[_LENGTH] = sum(len(text.split()) for text in texts)
    _add_counts(connection, terms, counted, step)


def _add_counts(connection: Connection, table: sql.Table, counted: Counter[str], step: int, **owner: Any) -> None:
    rows = [owner | {"term": term, "passages": count * step} for term, count in counted.items()]
    upsert(connection, table, rows, add=True)
    for batch in batches(counted) if step < 0 else ():
        connection.execute(sql.delete(table).filter_by(passages=0, **owner).where(table.c.term.in_(batch)))
