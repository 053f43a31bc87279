"""What one search reads: the videos of its scope, as of one revision."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from sqlalchemy import Connection

from reelseek.core.scope import EVERY, Scope
from reelseek.store.catalog import candidates, generations, keywords, videos
from reelseek.store.catalog.candidates import PassageRow, SegmentRow
from reelseek.store.catalog.database import REVISION, Catalog
from reelseek.types import Filter, Generation, Ints, Video

_MOST_SCANNED = 20_000


class SearchView:
    def __init__(self, connection: Connection, scope: Scope, wanted: Filter) -> None:
        self._connection, self._filter = connection, wanted
        self._scope = scope.narrowed(collections=wanted.collections)

    def revision(self) -> int:
        return int(self._connection.execute(REVISION).scalar_one())

    def active_generations(self) -> dict[str, Generation]:
        return generations.active(self._connection)

    @cached_property
    def only(self) -> Ints | None:
        """The keys of the videos that the search may return; None if that is the whole library."""
        return videos.matching(self._connection, self._scope, self._filter)

    @property
    def is_filtered(self) -> bool:
        """Whether it leaves out some videos of the collections that it searches."""
        return self._scope.video_ids is not EVERY or self._filter != Filter(collections=self._filter.collections)

    def term_counts(self, terms: Iterable[str]) -> Counter[str]:
        """In the collections searched, so that no other's words change a score."""
        if self._scope.collections is EVERY:
            return keywords.counts(self._connection, terms)
        return keywords.counts_in(self._connection, self._scope.collections, terms)

    def keyword_matches(self, any_of: Sequence[str], paired: bool, limit: int) -> Mapping[str, Ints]:
        """As `keywords.search`. A small collection is read through, where the index would go over all the others'."""
        if self._scope.collections is not EVERY and self.only is not None:
            own = self.term_counts(any_of)
            everywhere = keywords.counts(self._connection, any_of)
            if own[keywords.ALL] <= min(sum(everywhere[term] for term in any_of), _MOST_SCANNED):
                return keywords.scan(self._connection, self.only, any_of, paired, limit, own)
        return keywords.search(self._connection, self.only, any_of, paired, limit)

    def segments_by_key(self, keys: Iterable[int]) -> list[SegmentRow]:
        return candidates.segments_by_key(self._connection, keys)

    def segments_by_slot(self, generation: int, slots: Iterable[int]) -> list[SegmentRow]:
        return candidates.segments_by_slot(self._connection, generation, slots)

    def passages_by_key(self, generation: int | None, keys: Iterable[int]) -> list[PassageRow]:
        return candidates.passages_by_key(self._connection, generation, keys)

    def passages_by_slot(self, generation: int | None, channel: str, slots: Iterable[int]) -> list[PassageRow]:
        return candidates.passages_by_slot(self._connection, generation, channel, slots)

    def videos(self, keys: Iterable[int]) -> dict[int, Video]:
        """Those still in the library. One outside the scope is left out, even if an index proposed it."""
        wanted = set(keys) if self.only is None else set(keys).intersection(self.only.tolist())
        return videos.by_key(self._connection, wanted)


@contextlib.contextmanager
def search_view(catalog: Catalog, scope: Scope, wanted: Filter) -> Iterator[SearchView]:
    with catalog.read() as connection:
        yield SearchView(connection, scope, wanted)
