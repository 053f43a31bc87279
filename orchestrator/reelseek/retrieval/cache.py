"""Recent results, for as long as the library stays as it is. They are found again only in the same scope."""

import hashlib
import pickle
import threading

from cachetools import TTLCache

from reelseek.core.scope import Scope
from reelseek.types import Results

_MOST_BYTES = 32 << 20


class ResultCache:
    """Holds results pickled, which bounds it by size and gives each caller a copy of its own."""

    def __init__(self, lifetime_s: float) -> None:
        self._held: TTLCache[bytes, bytes] = TTLCache(_MOST_BYTES, lifetime_s, getsizeof=len)
        self._revision, self._lock = -1, threading.Lock()

    def follow(self, revision: int) -> None:
        with self._lock:
            if revision != self._revision:
                self._held.clear()
                self._revision = revision

    def get(self, scope: Scope, key: object) -> Results | None:
        with self._lock:
            found = self._held.get(_digest(scope, key))
        return pickle.loads(found) if found else None

    def put(self, scope: Scope, key: object, results: Results) -> None:
        """Degraded results are not kept, so that the next search tries again."""
        if self._held.ttl and not results.degraded and len(pickled := pickle.dumps(results)) < _MOST_BYTES // 16:
            with self._lock:
                self._held[_digest(scope, key)] = pickled


def _digest(scope: Scope, key: object) -> bytes:
    return hashlib.sha256(repr((scope, key)).encode()).digest()
