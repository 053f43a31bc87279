"""One query's keyword candidates. The index is asked once, for all channels."""

import functools
from collections.abc import Iterator

from sqlalchemy import Connection

from reelseek.retrieval.bm25 import Bm25
from reelseek.retrieval.match import shortlist
from reelseek.retrieval.query import Query
from reelseek.store import keywords
from reelseek.text import terms
from reelseek.types import Ints

_MOST_TERMS = 64


class Lookup:
    def __init__(self, connection: Connection, text: str, only: Ints | None) -> None:
        words = list(dict.fromkeys(terms(text, query=True)))[:_MOST_TERMS]
        self.bm25 = Bm25(words, keywords.counts(connection, words))
        self._asked = self.bm25.lookups(filtered=only is not None)
        self._search = functools.cache(functools.partial(keywords.search, connection, only))

    def keys(self, channel: str, query: Query, budget: int) -> Iterator[int]:
        def best(any_of: list[str], paired: bool, limit: int) -> tuple[Ints, Ints]:
            keys, videos = self._search(tuple(any_of), paired, limit)[channel]
            return keys, videos

        for any_of, paired in self._asked:
            yield from shortlist(functools.partial(best, any_of, paired), query, budget)
