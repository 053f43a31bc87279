"""What a caller may read and change. A scope is made once, from the caller's key, and can then only be narrowed."""

import copy
import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reelseek.errors import ForbiddenError, NotFoundError, UsageError
from reelseek.places import lies_within
from reelseek.text import fold, tidy
from reelseek.types import DEFAULT_COLLECTION

OWNER = ""
"""The caller who has the library's own folder or database, or the write key of the settings."""

_NAME = re.compile(r"\w[\w .@-]{0,99}")


class Every(enum.Enum):
    EVERY = "every"


EVERY = Every.EVERY
"""No limit. An empty set is the opposite: it holds nothing."""


@dataclass(frozen=True)
class Scope:
    caller: str
    """Whose threads and jobs it holds."""
    collections: frozenset[str] | Every
    video_ids: frozenset[str] | Every
    roots: tuple[Path, ...] | Every
    """The places whose files may be read for the caller."""
    may_write: bool

    def narrowed(
        self,
        *,
        collections: Iterable[str] | None = None,
        video_ids: Iterable[str] | None = None,
        roots: Iterable[Path] | None = None,
    ) -> Scope:
        """What lies both in this scope and in each limit that is given."""
        scope = self
        if collections is not None:
            scope = copy.replace(scope, collections=_common(self.collections, map(fold, _listed(collections))))
        if video_ids is not None:
            scope = copy.replace(scope, video_ids=_common(self.video_ids, map(tidy, _listed(video_ids))))
        if roots is not None:
            scope = copy.replace(scope, roots=tuple(filter(self.may_read, roots)))
        return scope

    @property
    def holds_every_video(self) -> bool:
        return self.collections is EVERY and self.video_ids is EVERY

    def may_read(self, path: Path) -> bool:
        """Wherever its links lead."""
        return self.roots is EVERY or lies_within(path, self.roots)

    def collection_for_new_videos(self, named: str | None) -> str:
        if named is not None:
            collection = checked_name(named, "collection")
            if self.collections is not EVERY and collection not in self.collections:
                raise NotFoundError(f"there is no collection called {collection}.")
            return collection
        if self.collections is EVERY:
            return DEFAULT_COLLECTION
        if len(self.collections) != 1:
            raise UsageError(f"name the collection that it goes into: {', '.join(sorted(self.collections))}.")
        return min(self.collections)

    def require_write(self) -> None:
        if not self.may_write:
            raise ForbiddenError("this key only reads. Changing the library takes a key that may write.")

    def require_every_video(self) -> None:
        if not self.holds_every_video:
            raise ForbiddenError("this concerns the whole library, so it takes a key that covers every collection.")


WHOLE_LIBRARY = Scope(OWNER, EVERY, EVERY, EVERY, may_write=True)


def checked_name(name: str, of: str) -> str:
    """The name of a collection or a key as it is stored, the same in any letter case."""
    if not _NAME.fullmatch(folded := fold(name)):
        raise UsageError(f"a {of}'s name is 1 to 100 letters, digits, spaces and ._@- marks, and not {name[:110]!r}.")
    return folded


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _common(held: frozenset[str] | Every, wanted: Iterable[str]) -> frozenset[str]:
    return frozenset(wanted) if held is EVERY else held.intersection(wanted)
