"""What /metrics reports. No label holds anything that a caller typed."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.types import Results

_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("reelseek_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.request_seconds = Histogram(
            "reelseek_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS_S, registry=registry
        )
        self.searching = Gauge("reelseek_searches_in_progress", "Searches admitted and not ended.", registry=registry)
        self._stages = Histogram(
            "reelseek_search_stage_seconds", "Time in each stage.", ["stage"], buckets=_BUCKETS_S, registry=registry
        )
        self._cache = Counter("reelseek_query_cache", "Searches by use of the cache.", ["result"], registry=registry)
        self._degraded = Counter("reelseek_degraded", "Searches that lacked a channel.", ["channel"], registry=registry)

    def searched(self, found: Results, stopwatch: Stopwatch) -> None:
        for stage, seconds in stopwatch.stages_s.items():
            self._stages.labels(stage).observe(seconds)
        self._cache.labels("hit" if stopwatch.cached else "miss").inc()
        for channel in found.degraded:
            self._degraded.labels(channel).inc()
