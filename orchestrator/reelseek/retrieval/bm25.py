"""BM25, as a share of what a passage that holds the whole query would score."""

import math
from collections import Counter
from collections.abc import Sequence

from reelseek.store.keywords import ALL

_K1 = 0.4  # passages are a sentence or two, where saying a word twice means little
_B = 0.3
_USUAL_LENGTH = 20
_SEARCHED_SHARE = 0.6


class Bm25:
    def __init__(self, terms: Sequence[str], counts: Counter[str]) -> None:
        rarity = {term: math.log(1 + (counts[ALL] - counts[term] + 0.5) / (counts[term] + 0.5)) for term in terms}
        total = sum(rarity.values())
        # A term that no passage holds adds nothing to any score, but is still part of what was asked.
        self._shares = {term: rarity[term] / total for term in sorted(rarity, key=counts.__getitem__) if counts[term]}
        self.can_score = bool(self._shares)

    def essential(self) -> list[str]:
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
