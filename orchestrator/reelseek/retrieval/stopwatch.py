"""Where the time of one search goes."""

import time


class Stopwatch:
    def __init__(self) -> None:
        self.stages_s: dict[str, float] = {}
        self.cached = False
        """Whether every vector came from the cache."""
        self._began = self._last = time.perf_counter()

    @property
    def total_s(self) -> float:
        return time.perf_counter() - self._began

    def lap(self, stage: str) -> None:
        """Add the time since the last lap to `stage`."""
        last, self._last = self._last, time.perf_counter()
        self.stages_s[stage] = self.stages_s.get(stage, 0) + self._last - last
