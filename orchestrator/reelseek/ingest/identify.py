"""Telling which video each file is: one that the library has, a new version of one, or a new one."""

import functools
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import xxhash

from reelseek.channels.protocol import Channel, Reached, TextChannel
from reelseek.core.scope import EVERY, Scope
from reelseek.errors import InputError
from reelseek.ingest.workers import Progress, run_each
from reelseek.media import signature
from reelseek.media.probe import Scan, scan
from reelseek.places import is_remote
from reelseek.store.catalog import files, identities, removal
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.files import Content, Entry, File
from reelseek.store.catalog.identities import Version
from reelseek.store.catalog.units import CHANGED
from reelseek.types import Failure, Part

_BLOCK = 4 << 20
_STREAMS: set[Part] = {"picture", "sound", "subtitles"}


@dataclass
class Identified:
    keys: dict[Path, list[int]] = field(default_factory=dict)
    """The videos at each path, which may be in several collections."""
    moved: set[int] = field(default_factory=set)
    """Videos that the library already had, under another name."""
    failed: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class _Rewritten:
    """A known path with other bytes."""

    entry: Entry
    version: Version
    is_same_recording: bool


@dataclass(frozen=True)
class Identifier:
    catalog: Catalog
    scope: Scope
    collection: str
    """Where new videos go."""
    channels: Sequence[Channel]
    """Every channel, since a new version outdates also those that this run leaves out."""

    def identify(self, found: Collection[File], progress: Progress) -> Identified:
        """Only files whose size or modification time is new are read."""
        entries = files.entries(self.catalog, self.scope, (file.path for file in found))
        result = Identified({file.path: [entry.key for entry in entries.get(file.path, ())] for file in found})
        added: set[int] = set()
        rewritten: list[_Rewritten] = []

        def read(file: File, reached: Reached) -> None:
            if file.path in entries:
                rewritten.extend(self._read_again(file, entries[file.path], reached))
                return
            key, is_new = self._enter(file, reached)
            result.keys[file.path] = [key]
            (added if is_new else result.moved).add(key)

        unread = {file: file.size + 1.0 for file in found if not _is_known(file, entries.get(file.path, []))}
        for file, _, error in run_each("reading", unread, read, progress):
            if error:
                del result.keys[file.path]
                result.failed.append(Failure(str(file.path), str(error)))
        # Only now, since bytes that left one path may have turned up at another.
        present = {change.version.content for change in rewritten}
        for change in sorted(rewritten, key=lambda change: str(change.entry.file.path)):
            keys = result.keys[change.entry.file.path]
            keys[keys.index(change.entry.key)] = self._settle(change, present)
        removal.drop_replaced(self.catalog)
        result.moved -= added
        return result

    def _enter(self, file: File, reached: Reached) -> tuple[int, bool]:
        """The key of the video at a new path, and whether the video is new too."""
        content = content_hash(file.path, reached)
        key = identities.moved_to(self.catalog, self.scope, file, content)
        if key := key or identities.with_content(self.catalog, self.collection, content):
            _require_intact(file)
            identities.add_copy(self.catalog, key, file)
            return key, False
        return identities.add(self.catalog, self.collection, _version(file, content, scan(file.path)))

    def _read_again(self, file: File, entries: Sequence[Entry], reached: Reached) -> list[_Rewritten]:
        is_touched = any(entry.file != file for entry in entries)
        content = content_hash(file.path, reached) if is_touched else entries[0].content
        if all(entry.content == content and entry.has_signature for entry in entries):
            _require_intact(file)
            for entry in entries:
                identities.add_copy(self.catalog, entry.key, file)
            return []
        scanned = scan(file.path)
        version = _version(file, content, scanned)
        rewritten = []
        for entry in entries:
            if entry.content == content:
                identities.update(self.catalog, entry.key, version, outdated=(), emptied=())
            else:
                rewritten.append(_Rewritten(entry, version, self._is_same_recording(entry, file, scanned)))
        return rewritten

    def _is_same_recording(self, entry: Entry, file: File, scanned: Scan) -> bool:
        old = files.contents(self.catalog, [entry.key]).get(entry.key)
        if old is None:
            return False
        if signed := identities.signature_of(self.catalog, entry.key):
            return signature.is_same_recording(signed, old.media.duration_s, file.path, scanned)
        return _continues_unsigned(entry, old, file, scanned)

    def _settle(self, change: _Rewritten, present: Collection[str]) -> int:
        """The key of the video that the path holds now. `present` has the bytes of all the rewritten paths."""
        entry, version = change.entry, change.version
        old = files.contents(self.catalog, [entry.key]).get(entry.key)
        if old and old.digest == version.content:  # another of its copies was changed in the same way
            identities.add_copy(self.catalog, entry.key, version.file)
            return entry.key
        if old is None or not change.is_same_recording:
            return identities.add(self.catalog, entry.collection, version)[0]

        parts = self._changed_parts(entry.key, old, version)
        other_copies = [file for file in old.files if file.path != version.file.path]
        lives_elsewhere = old.digest in present or any(file.is_intact() for file in other_copies)
        if lives_elsewhere and (parts & _STREAMS or old.digest in present):
            # The id stays with the bytes that were cited. Both videos keep the edits.
            return identities.add(self.catalog, entry.collection, version, edits_of=entry.key)[0]
        outdated = [channel for channel in self.channels if parts & channel.reads]
        emptied = [one for one in outdated if not isinstance(one, TextChannel) and not one.applies(version.media)]
        identities.update(self.catalog, entry.key, version, outdated=_names(outdated), emptied=_names(emptied))
        return entry.key

    def _changed_parts(self, key: int, old: Content, version: Version) -> set[Part]:
        signed = identities.signature_of(self.catalog, key)
        parts = signature.changed_parts(signed, version.signature) if signed else set(_STREAMS)
        if old.media.tags != version.media.tags:
            parts.add("tags")
        return parts


def content_hash(path: Path, reached: Reached = lambda done: None, *, size: int | None = None) -> str:
    """Of the whole file, or of its first `size` bytes."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(_BLOCK if size is None else min(_BLOCK, size - file.tell())):
            digest.update(block)
            reached(file.tell())
    return digest.hexdigest()


def is_misleading_link(scope: Scope, path: Path, content: str) -> bool:
    """Whether a server's caller would be led to other bytes than those indexed.

    Size and time cannot tell: a decoy with those of a private file can be indexed, and then replaced by a link to it.
    """
    if scope.roots is EVERY or is_remote(path):
        return False
    target = Path(os.path.realpath(path))
    if target == path:
        return False
    try:
        status = target.stat()
        return _remembered_hash(target, status.st_ino, status.st_ctime_ns) != content
    except OSError:
        return True


@functools.lru_cache(maxsize=100_000)
def _remembered_hash(path: Path, *_version: int) -> str:
    return content_hash(path)


def _is_known(file: File, entries: Sequence[Entry]) -> bool:
    return bool(entries) and all(entry.file == file and entry.has_signature for entry in entries)


def _version(file: File, content: str, scanned: Scan) -> Version:
    signed = signature.sign(file.path, scanned)
    _require_intact(file)
    return Version(file, content, scanned.media, signed)


def _require_intact(file: File) -> None:
    if not file.is_intact():
        raise InputError(CHANGED)


def _continues_unsigned(entry: Entry, old: Content, file: File, scanned: Scan) -> bool:
    """For a video from before format 0004 that changed before it could be signed: was it retagged, or added to?"""
    before, now = old.media, scanned.media
    has_same_shape = (before.width, before.height, before.has_audio) == (now.width, now.height, now.has_audio)
    has_same_length = abs(before.duration_s - now.duration_s) < 0.1
    has_like_size = abs(file.size - entry.file.size) < 0.02 * file.size + 100_000
    if has_same_shape and has_same_length and has_like_size:
        return True
    return file.size > entry.file.size and content_hash(file.path, size=entry.file.size) == old.digest


def _names(channels: Iterable[Channel]) -> list[str]:
    return [channel.name for channel in channels]
