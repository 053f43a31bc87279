"""BM25, as a share of what a passage that holds the whole query would score."""

import math
from collections import Counter
from collections.abc import Sequence

from reelseek.store.catalog.keywords import ALL

_K1 = 0.4  # passages are a sentence or two, where saying a word twice means little
_B = 0.3
_USUAL_LENGTH = 20
_SEARCHED_SHARE = 0.6
_MOST_RANKED = 1000
_MATCHES_ALONE = 0.5


class Bm25:
    def __init__(self, terms: Sequence[str], counts: Counter[str]) -> None:
        rarity = {term: math.log(1 + (counts[ALL] - counts[term] + 0.5) / (counts[term] + 0.5)) for term in terms}
        total = sum(rarity.values())
        # A term that no passage holds adds nothing to any score, but is still part of what was asked.
        self._shares = {term: rarity[term] / total for term in sorted(rarity, key=counts.__getitem__) if counts[term]}
        self._counts = counts
        self.can_score = bool(self._shares)

    def lookups(self, *, filtered: bool) -> list[tuple[list[str], bool]]:
        """What to ask the index: terms, and whether a passage must hold two of them.

        The index ranks every passage that it finds. So where terms are in too many, and each is too little of the
        query to make a match, they are looked for in pairs. A filter may leave no pair, and ranks fewer anyway.
        """
        alone, found = [], 0
        for term in (essential := self._essential()):
            found += self._counts[term]
            if filtered or found <= _MOST_RANKED or self._shares[term] >= _MATCHES_ALONE:
                alone.append(term)
        common = [term for term in self._shares if term not in alone][:3] if alone != essential else []
        return [(terms, paired) for terms, paired in ((alone, False), (common, len(common) > 1)) if terms]

    def _essential(self) -> list[str]:
        """The rarest terms. A passage with none of them holds too little of the query to matter, and common words
        would have the index rank most of the library."""
        chosen, left = [], sum(self._shares.values())
        for term, share in self._shares.items():
            if left < 1 - _SEARCHED_SHARE:
                break
            chosen.append(term)
            left -= share
        return chosen

    def score(self, terms: str) -> float:
        held = terms.split()
        damping = _K1 * (1 - _B + _B * len(held) / _USUAL_LENGTH)
        counts = ((self._shares[term], held.count(term)) for term in sorted(self._shares.keys() & held))
        return sum(share * count * (_K1 + 1) / (count + damping) for share, count in counts)
