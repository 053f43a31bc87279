"""Storing a unit of work, with the record that it is done, in one transaction. And edits, which make a unit due."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.errors import InputError
from reelseek.store.catalog import evidence, files, generations, metadata, progress, recipes, schema, videos
from reelseek.store.catalog.database import reading, writing
from reelseek.store.catalog.files import Content, File
from reelseek.store.catalog.progress import TEXT, Unit
from reelseek.store.catalog.recipes import Recipe
from reelseek.text import has_meaning, language_code
from reelseek.types import Edits, Floats, Generation, Line, Segment, Text, Video

CHANGED = "it changed while it was being read. Index it again when it is complete."


class SupersededError(Exception):
    """While a video was being worked on, a re-index switched the generation, or its metadata was edited."""


@dataclass(frozen=True)
class Reading:
    """The version of a video that a unit was made from."""

    content: str
    file: File | None
    """The file that was read, as it is now that the work has ended."""


@writing
def store_text(
    connection: Connection, unit: Unit, read: Reading, text: Text, *, supplied: Edits, recipe: Recipe
) -> None:
    """`supplied` is the metadata from manifests and edits that the text was made with."""
    content = _unchanged(connection, unit.video, read)
    evidence.put_text(connection, unit.video, unit.channel, text)
    if text.metadata is not None:
        if content.given != supplied:
            raise SupersededError
        metadata.put(connection, unit.video, text.metadata)
    metadata.settle_language(connection, unit.video)
    recipes.record_first(connection, unit.channel, TEXT, recipe)
    progress.record(connection, unit)


@writing
def store_segments(
    connection: Connection, unit: Unit, read: Reading, found: Sequence[Segment], *, recipe: Recipe, is_active: bool
) -> None:
    """`is_active` says that the unit's generation is meant to be the one that answers searches."""
    _unchanged(connection, unit.video, read)
    _finish(connection, unit, is_active=is_active)
    evidence.put_segments(connection, unit.generation, unit.video, found)
    recipes.record_first(connection, unit.channel, unit.generation, recipe)


@writing
def store_vectors(connection: Connection, unit: Unit, by_text: Mapping[str, Floats], *, is_active: bool) -> None:
    _present(connection, unit.video)
    _finish(connection, unit, is_active=is_active)
    stored = evidence.texts(connection, unit.video, unit.channel)
    texts = {key: text for key, text in stored.items() if has_meaning(text)}
    if not by_text.keys() >= set(texts.values()):
        raise InputError("another process stored new text for it meanwhile. Run the command again.")
    vectors = [by_text[text] for text in texts.values()]
    evidence.put_vectors(connection, unit.generation, unit.video, list(texts), vectors)


@reading
def stored_text(connection: Connection, key: int, channels: Iterable[str]) -> tuple[Video, dict[str, list[Line]]]:
    """The video, and the lines that each of the channels has for it."""
    _present(connection, key)
    return videos.by_key(connection, [key])[key], {name: videos.lines_of(connection, key, name) for name in channels}


@writing
def edit(
    connection: Connection,
    keys: Collection[int],
    edits: Edits,
    describe: Callable[[Video], Text],
    *,
    follow_language: Collection[str],
) -> None:
    """Filters and keywords have it at once, with no file read.

    `describe` gives the description of a video as edited. The channels that `follow_language` become due again if
    the language changes.
    """
    contents = files.contents(connection, keys)
    for key, video in videos.by_key(connection, keys).items():
        own = sql.update(schema.videos).where(schema.videos.c.id == key)
        connection.execute(own.values(edits={**contents[key].edits, **edits}))
        text = describe(video)
        evidence.put_text(connection, key, "description", text)
        metadata.put(connection, key, text.metadata or {})
        metadata.settle_language(connection, key)
        if "language" in edits and language_code(str(edits["language"] or "")) != video.language:
            progress.outdate(connection, key, follow_language)


def _finish(connection: Connection, unit: Unit, *, is_active: bool) -> None:
    if is_active:
        active: Generation | None = generations.active(connection).get(unit.channel)
        if not active or active.id != unit.generation:
            raise SupersededError
        progress.mark(connection, unit.channel, [unit.video], "done")
    progress.record(connection, unit)


def _present(connection: Connection, key: int) -> Content:
    if content := files.contents(connection, [key]).get(key):
        return content
    raise InputError("it was removed from the library while it was being indexed.")


def _unchanged(connection: Connection, key: int, read: Reading) -> Content:
    content = _present(connection, key)
    if content.digest != read.content or read.file not in content.files:
        raise InputError(CHANGED)
    return content
