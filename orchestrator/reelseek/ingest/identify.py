"""Telling each file's content by its hash, and entering new content in the catalog."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import xxhash

from reelseek.channels.protocol import Reached
from reelseek.errors import InputError
from reelseek.ingest.workers import Progress, run_each
from reelseek.media.probe import probe
from reelseek.store import files
from reelseek.store.catalog import Catalog
from reelseek.store.files import File
from reelseek.types import Failure

CHANGED = "it changed while it was being read. Index it again when it is complete."

_BLOCK = 4 << 20


@dataclass
class Identified:
    keys: dict[Path, int]
    moved: set[Path] = field(default_factory=set)
    """New names for content that the library already had."""
    failed: list[Failure] = field(default_factory=list)


def identify(catalog: Catalog, found: Iterable[File], progress: Progress) -> Identified:
    """Only files whose size or modification time is new are read."""
    found = list(found)
    with catalog.read() as connection:
        known = files.known(connection, (file.path for file in found))
    result = Identified({file.path: known[file] for file in found if file in known})
    unknown = {file: float(file.size + 1) for file in found if file not in known}
    added = set()
    for file, entered, reason in run_each("reading", unknown, partial(_enter, catalog), progress):
        if entered:
            result.keys[file.path], is_new = entered
            added |= {result.keys[file.path]} if is_new else set()
        else:
            result.failed.append(Failure(str(file.path), str(reason)))
    result.moved = {file.path for file in unknown if file.path in result.keys and result.keys[file.path] not in added}
    with catalog.read() as connection:
        replaced = files.pathless(connection)
    if replaced:
        with catalog.write() as connection:  # only now, since content that lost one path may have turned up at another
            files.drop_pathless(connection)
    result.keys = {file.path: result.keys[file.path] for file in found if file.path in result.keys}
    return result


def _enter(catalog: Catalog, file: File, reached: Reached) -> tuple[int, bool]:
    video_id = content_hash(file.path, reached)
    with catalog.read() as connection:
        is_known = files.key_of(connection, video_id) is not None
    media = None if is_known else probe(file.path)
    if not file.is_intact():
        raise InputError(CHANGED)
    with catalog.write() as connection:
        old = files.key_of(connection, video_id)
        key = old or files.add(connection, video_id, media or probe(file.path))
        files.attach(connection, key, file)
    return key, old is None


def content_hash(path: Path, reached: Reached = lambda done: None) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
            reached(file.tell())
    return digest.hexdigest()
