"""One query's keyword candidates. The index is asked once, for all channels."""

import functools
from collections.abc import Iterator

from reelseek.retrieval.bm25 import Bm25
from reelseek.retrieval.match import shortlist
from reelseek.retrieval.query import Query
from reelseek.store.catalog.search_view import SearchView
from reelseek.text import terms
from reelseek.types import Ints

_MOST_TERMS = 64


class Lookup:
    def __init__(self, view: SearchView, text: str) -> None:
        words = list(dict.fromkeys(terms(text, query=True)))[:_MOST_TERMS]
        self.bm25 = Bm25(words, view.term_counts(words))
        self._asked = self.bm25.lookups(filtered=view.is_filtered)
        self._search = functools.cache(view.keyword_matches)

    def keys(self, channel: str, query: Query, budget: int) -> Iterator[int]:
        def best(any_of: list[str], paired: bool, limit: int) -> tuple[Ints, Ints]:
            keys, videos = self._search(tuple(any_of), paired, limit)[channel]
            return keys, videos

        for any_of, paired in self._asked:
            yield from shortlist(functools.partial(best, any_of, paired), query, budget)
