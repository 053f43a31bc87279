"""How the catalog tells an index that it fed from one that it did not.

A revision's number cannot show that: a catalog that is restored from a backup counts through the same numbers again,
with other changes. So an index keeps a random token beside the revision that it has reached, and the catalog keeps it
too. A catalog that has the token has every change that the index has.
"""

import secrets
from typing import NamedTuple

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog.database import bookkeeping, reading
from reelseek.store.catalog.schema import index_marks
from reelseek.types import Generation

_REVISION = sql.select(index_marks.c.revision).filter_by(
    generation=sql.bindparam("generation"), token=sql.bindparam("token")
)


class Mark(NamedTuple):
    revision: int = 0
    token: int = 0


@bookkeeping
def issue(connection: Connection, generation: Generation, revision: int) -> Mark:
    """For an index that is about to hold every change up to `revision`."""
    mark = Mark(revision, -1 - secrets.randbits(62))  # negative, since Milvus keeps it among the videos' keys
    connection.execute(sql.insert(index_marks), {"generation": generation.id, **mark._asdict()})
    return mark


@reading
def is_ours(connection: Connection, generation: Generation, mark: Mark) -> bool:
    if not mark.revision:
        return True
    issued_at = connection.scalar(_REVISION, {"generation": generation.id, "token": mark.token})
    return issued_at is not None and mark.revision <= issued_at
