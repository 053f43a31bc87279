"""Conversations. Each belongs to the caller who began it, and holds nothing of a video that has been removed."""

import copy
import functools
import json
from collections.abc import Collection
from datetime import UTC, datetime

import sqlalchemy as sql
from pydantic import TypeAdapter
from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.errors import NotFoundError
from reelseek.replies import Context, Thread, Threads, Turn
from reelseek.store.catalog.database import bookkeeping, reading
from reelseek.store.catalog.schema import threads, turn_videos, turns, videos
from reelseek.store.catalog.statements import batches, page
from reelseek.text import shortened

_LONGEST_TITLE = 80


@reading
def listed(connection: Connection, scope: Scope, limit: int, cursor: str | None) -> Threads:
    """The newest first."""
    own = sql.select(threads).where(threads.c.caller == scope.caller)
    rows, next_cursor = page(connection, own, limit, cursor, newest=True)
    return Threads([Thread(row.thread_id, row.title, row.began) for row in rows], next_cursor)


@reading
def history(connection: Connection, scope: Scope, thread_id: str) -> list[Turn]:
    own = sql.select(turns.c.turn).where(turns.c.thread == _existing(connection, scope, thread_id))
    return list(map(_turn, connection.scalars(own.order_by(turns.c.id))))


@reading
def latest(connection: Connection, scope: Scope, thread_id: str, count: int) -> tuple[list[Turn], Context]:
    """The last `count` turns, and what the next one may point at. A thread that has not begun has neither."""
    own = sql.select(turns).join(threads).where(_named(scope, thread_id))
    rows = connection.execute(own.order_by(turns.c.id.desc()).limit(count)).all()
    context = Context(**json.loads(rows[0].context)) if rows else Context()
    return [_turn(row.turn) for row in reversed(rows)], context


@bookkeeping
def append(connection: Connection, scope: Scope, turn: Turn, context: Context) -> None:
    """Begins the thread if need be. A video that was removed while the turn ran is left out."""
    thread_id = turn.reply.thread_id
    thread = _key(connection, scope, thread_id) or _begin(connection, scope, thread_id, turn.message)
    mentioned = turn.reply.video_ids
    present = set(connection.scalars(sql.select(videos.c.video_id).where(videos.c.video_id.in_(mentioned))))
    row = {"thread": thread, **_without(turn, context, mentioned - present)}
    key = connection.execute(sql.insert(turns).returning(turns.c.id), row).scalar_one()
    if present:
        connection.execute(sql.insert(turn_videos), [{"turn": key, "video_id": video_id} for video_id in present])


@bookkeeping
def delete(connection: Connection, scope: Scope, thread_id: str) -> None:
    connection.execute(sql.delete(threads).where(threads.c.id == _existing(connection, scope, thread_id)))


def forget_videos(connection: Connection, video_ids: Collection[str]) -> None:
    """Take their results, their citations and the lines that cite them out of every caller's threads."""
    for batch in batches(video_ids):
        mentions = turn_videos.c.video_id.in_(batch)
        affected = sql.select(turns).where(turns.c.id.in_(sql.select(turn_videos.c.turn).where(mentions)))
        for row in connection.execute(affected).all():
            values = _without(_turn(row.turn), Context(**json.loads(row.context)), set(batch))
            connection.execute(sql.update(turns).where(turns.c.id == row.id).values(values))
        connection.execute(sql.delete(turn_videos).where(mentions))


def _without(turn: Turn, context: Context, video_ids: set[str]) -> dict[str, str]:
    """The columns of a turn. They are JSON in ASCII, which can hold any file's name."""
    if video_ids:
        turn = copy.replace(turn, reply=turn.reply.without(video_ids))
    return {"turn": json.dumps(turn, default=vars), "context": json.dumps(context, default=vars)}


def _begin(connection: Connection, scope: Scope, thread_id: str, message: str) -> int:
    row = {
        "caller": scope.caller,
        "thread_id": thread_id,
        "title": shortened(message, _LONGEST_TITLE),
        "began": datetime.now(UTC).isoformat(),
    }
    key: int = connection.execute(sql.insert(threads).returning(threads.c.id), row).scalar_one()
    return key


def _named(scope: Scope, thread_id: str) -> sql.ColumnElement[bool]:
    return (threads.c.caller == scope.caller) & (threads.c.thread_id == thread_id)


def _key(connection: Connection, scope: Scope, thread_id: str) -> int | None:
    key: int | None = connection.scalar(sql.select(threads.c.id).where(_named(scope, thread_id)))
    return key


def _existing(connection: Connection, scope: Scope, thread_id: str) -> int:
    if key := _key(connection, scope, thread_id):
        return key
    raise NotFoundError(f"there is no thread {thread_id}. `reelseek threads` shows them all.")


def _turn(stored: str) -> Turn:
    return _turn_reader().validate_python(json.loads(stored))


@functools.cache
def _turn_reader() -> TypeAdapter[Turn]:
    return TypeAdapter(Turn)
