"""A scope as conditions in SQL."""

import sqlalchemy as sql

from reelseek.core.scope import EVERY, Scope
from reelseek.store.catalog.schema import videos

type Condition = sql.ColumnElement[bool]


def in_collections(scope: Scope, collection: sql.ColumnElement[str]) -> Condition:
    return sql.true() if scope.collections is EVERY else collection.in_(sorted(scope.collections))


def in_scope(scope: Scope) -> Condition:
    """On a row of `videos`."""
    condition = in_collections(scope, videos.c.collection)
    if scope.video_ids is not EVERY:
        # Written into the statement, since there may be more of them than a statement can have parameters.
        video_ids = sql.bindparam(None, sorted(scope.video_ids), sql.Text(), expanding=True, literal_execute=True)
        condition &= videos.c.video_id.in_(video_ids)
    return condition


def of_video_in_scope(scope: Scope, video: sql.ColumnElement[int]) -> Condition:
    """On a row of another table, whose column `video` holds a video's key."""
    return sql.true() if scope.holds_every_video else video.in_(sql.select(videos.c.id).where(in_scope(scope)))
