"""What is said about a video: by its files, by a manifest, and in edits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.core.scope import Scope
from reelseek.store.catalog import files
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.schema import attributes, channels, videos
from reelseek.text import fold, language_code
from reelseek.types import Metadata

_LONGEST_VALUE = 500
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")


def supply(catalog: Catalog, scope: Scope, rows: Mapping[Path, Metadata]) -> None:
    """Give the videos at these paths their rows of a manifest. If no row is new, nothing is written."""
    with catalog.read() as connection:
        found = files.entries(connection, scope, rows)
        wanted = {entry.key: rows[path] for path, entries in found.items() for entry in entries}
        changed = [key for key, old in files.contents(connection, wanted).items() if old.supplied != wanted[key]]
    if changed:
        with catalog.write() as connection:
            for key in changed:
                connection.execute(sql.update(videos).where(videos.c.id == key).values(supplied=wanted[key]))
                settle_language(connection, key)


def put(connection: Connection, key: int, metadata: Metadata) -> None:
    connection.execute(sql.update(videos).where(videos.c.id == key).values(metadata=metadata))
    connection.execute(sql.delete(attributes).where(attributes.c.video == key))
    rows = [{"video": key, "name": fold(name), "value": text} for name in metadata for text in folded(metadata[name])]
    if rows:
        connection.execute(sql.insert(attributes), rows)


def settle_language(connection: Connection, key: int) -> None:
    """A video has one language: the one that a person stated, or else its speech's, or else its description's."""
    video = connection.execute(sql.select(videos.c.supplied, videos.c.edits).where(videos.c.id == key)).one()
    stated = {**video.supplied, **(video.edits or {})}.get("language")
    found = sql.select(channels.c.language).where(channels.c.video == key, channels.c.language.is_not(None))
    language = language_code(str(stated or "")) or connection.scalar(found.order_by(channels.c.channel != "speech"))
    connection.execute(sql.update(videos).where(videos.c.id == key).values(language=language))


def folded(value: str | float | Sequence[str | float]) -> list[str]:
    """Values as they are compared, so that 2024, 2024.0 and "2024" are one."""
    values = [value] if isinstance(value, str | int | float) else value
    return [_WHOLE_NUMBER.sub(r"\1", fold(str(item)))[:_LONGEST_VALUE] for item in values]
