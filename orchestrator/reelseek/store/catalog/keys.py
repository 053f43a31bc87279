"""The keys that callers show. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.core.scope import EVERY, Scope, checked_name
from reelseek.errors import ConflictError, NotFoundError, UsageError
from reelseek.store.catalog.database import bookkeeping, reading
from reelseek.store.catalog.schema import keys
from reelseek.types import Key

_LIVE = sql.select(keys).where(~keys.c.is_revoked).order_by(keys.c.name)
_BY_SECRET = _LIVE.where(keys.c.digest == sql.bindparam("digest"))
_BY_TICKET = _LIVE.where(keys.c.ticket_digest == sql.bindparam("digest"))
_ANY = sql.select(keys.c.name).limit(1)


def ticket_for(secret: bytes) -> str:
    """What a browser's pictures and players show in place of the key. The key cannot be worked out from it."""
    return hmac.new(secret, b"reelseek media", "sha256").hexdigest()


@bookkeeping
def add(connection: Connection, scope: Scope, name: str, collections: Iterable[str], *, may_write: bool) -> str:
    """The new key's secret."""
    scope.require_every_video()
    scope.require_write()
    name = checked_name(name, "key")
    covered = sorted({checked_name(collection, "collection") for collection in collections})
    if not covered:
        raise UsageError("a key needs at least one collection.")
    if connection.execute(_LIVE.where(keys.c.name == name)).first():
        raise ConflictError(f"there is a key called {name} already. Revoke it first, or choose another name.")
    secret = f"rsk_{secrets.token_urlsafe(32)}"
    row = {
        "digest": _digest(secret.encode()),
        "ticket_digest": _digest(ticket_for(secret.encode()).encode()),
        "name": name,
        "collections": covered,
        "may_write": may_write,
        "is_revoked": False,
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
    }
    connection.execute(sql.insert(keys), row)
    return secret


@reading
def listed(connection: Connection, scope: Scope) -> list[Key]:
    scope.require_every_video()
    return [Key(row.name, row.collections, row.may_write, row.created) for row in connection.execute(_LIVE)]


@bookkeeping
def revoke(connection: Connection, scope: Scope, name: str) -> None:
    """Its row stays, so that revoking the last key does not open the server to everyone."""
    scope.require_every_video()
    scope.require_write()
    live = sql.update(keys).where(keys.c.name == checked_name(name, "key"), ~keys.c.is_revoked)
    if not connection.execute(live.values(is_revoked=True)).rowcount:
        raise _unknown(name)


@reading
def any_made(connection: Connection) -> bool:
    return connection.scalar(_ANY) is not None


@reading
def scope_of_secret(connection: Connection, secret: bytes) -> Scope | None:
    row = connection.execute(_BY_SECRET, {"digest": _digest(secret)}).first()
    return _scope(row) if row else None


@reading
def scope_of_ticket(connection: Connection, ticket: bytes) -> Scope | None:
    row = connection.execute(_BY_TICKET, {"digest": _digest(ticket)}).first()
    return _scope(row) if row else None


@reading
def scope_of_name(connection: Connection, scope: Scope, name: str) -> Scope:
    """That of the newest key of that name, revoked or not."""
    scope.require_every_video()
    named = sql.select(keys).where(keys.c.name == checked_name(name, "key"))
    if not (row := connection.execute(named.order_by(keys.c.created.desc())).first()):
        raise _unknown(name)
    return _scope(row)


def _scope(row: Any) -> Scope:
    return Scope(f"key:{row.digest}", frozenset(row.collections), EVERY, EVERY, row.may_write)


def _digest(secret: bytes) -> str:
    """A secret is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret).hexdigest()


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"there is no key called {name}. `reelseek keys list` shows them all.")
