"""Writing a video's text and vectors. Each function replaces what was there, and tells the outbox."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog import keywords
from reelseek.store.catalog.candidates import slot
from reelseek.store.catalog.database import REVISION, reading
from reelseek.store.catalog.schema import channels, generations, lines, outbox, passages, segments, vectors, work
from reelseek.store.catalog.statements import upsert
from reelseek.text import terms
from reelseek.types import Floats, Segment, Text


def put_text(connection: Connection, video: int, channel: str, text: Text) -> None:
    """Also drops the vectors of the text that it replaces, in every generation."""
    for generation in _generations_of(connection, channel):
        put_vectors(connection, generation, video, [], [])
    keywords.remove(connection, video, passages.c.channel == channel)
    for table in (lines, work):
        connection.execute(sql.delete(table).where(table.c.video == video, table.c.channel == channel))

    owner = {"video": video, "channel": channel}
    if text.lines:
        connection.execute(sql.insert(lines), [owner | vars(line) for line in text.lines])
    rows = []
    for track, found in enumerate([text.passages, *text.other_tracks]):
        for passage in found:
            filed = {"track": track, "slot": slot(video, passage.start_s), "terms": " ".join(terms(passage.text))}
            rows.append(owner | vars(passage) | filed)
    keywords.add(connection, video, rows)
    upsert(connection, channels, [owner | {"status": "pending", "language": text.language}])


@reading
def texts(connection: Connection, video: int, channel: str) -> dict[int, str]:
    query = sql.select(passages.c.id, passages.c.text).where(passages.c.video == video, passages.c.channel == channel)
    return {row.id: row.text for row in connection.execute(query.order_by(passages.c.id))}


def put_segments(connection: Connection, generation: int, video: int, found: Sequence[Segment]) -> None:
    connection.execute(sql.delete(segments).where(segments.c.video == video, segments.c.generation == generation))
    rows = [
        {
            "generation": generation,
            "video": video,
            "slot": slot(video, segment.edges_s[0]),
            "edges_s": segment.edges_s.astype("<f8").tobytes(),
            "baselines": segment.baselines.astype("<f4").tobytes(),
            "frames": segment.frames.astype("<f2").tobytes(),
        }
        for segment in found
    ]
    insert = sql.insert(segments).returning(segments.c.id, sort_by_parameter_order=True)
    keys = connection.scalars(insert, rows).all() if rows else []
    put_vectors(connection, generation, video, keys, [segment.vector for segment in found])


def segments_of(connection: Connection, generation: int, video: int) -> list[Segment]:
    found = []
    own = sql.select(segments).filter_by(video=video, generation=generation).order_by(segments.c.id)
    for row in connection.execute(own):
        baselines = np.frombuffer(row.baselines, "<f4")
        frames = np.frombuffer(row.frames, "<f2").reshape(len(baselines), -1)
        found.append(Segment(frames, np.frombuffer(row.edges_s, "<f8"), baselines))
    return found


def drop_segments(connection: Connection, video: int, channel: str) -> None:
    """For a video that no longer has the picture or the sound that they were made from."""
    for generation in _generations_of(connection, channel):
        put_segments(connection, generation, video, [])
    connection.execute(sql.delete(work).where(work.c.video == video, work.c.channel == channel))


def put_vectors(
    connection: Connection, generation: int, video: int, keys: Sequence[int], values: Sequence[Floats] | Floats
) -> None:
    old = connection.execute(sql.delete(vectors).where(vectors.c.video == video, vectors.c.generation == generation))
    owner = {"generation": generation, "video": video}
    rows = [
        owner | {"key": key, "vector": value.astype("<f2").tobytes()} for key, value in zip(keys, values, strict=True)
    ]
    if rows:
        connection.execute(sql.insert(vectors), rows)
    if rows or old.rowcount:
        upsert(connection, outbox, [owner | {"revision": connection.scalar(REVISION)}])


def forget(connection: Connection, video: int) -> None:
    """Take a video out of the indexes, which deleting its row does not reach."""
    keywords.remove(connection, video, sql.true())
    for generation in connection.scalars(sql.select(generations.c.id)).all():
        put_vectors(connection, generation, video, [], [])


def _generations_of(connection: Connection, channel: str) -> Sequence[int]:
    return connection.scalars(sql.select(generations.c.id).where(generations.c.channel == channel)).all()
