"""A search in three steps: start its encoders, wait for them, and rank. Only the waiting differs in an event loop."""

import asyncio
import contextlib
import contextvars
import os
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from reelseek.channels.protocol import Channel, TextChannel
from reelseek.core.scope import WHOLE_LIBRARY, Scope
from reelseek.engine.protocol import Engine
from reelseek.errors import DeadlineError, ModelError, ReelseekError, UsageError
from reelseek.retrieval.cache import ResultCache
from reelseek.retrieval.query import Query
from reelseek.retrieval.query_vectors import QueryVectors
from reelseek.retrieval.search import Embedded, rank
from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.settings import Settings
from reelseek.store.catalog import generations
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.search_view import search_view
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Encoder, Floats, Generation, Results

_MODELS_SHARE = 0.8  # of the deadline; the rest is for answering from the channels that are left
_LOOK_AHEAD_S = 5
# They overlap waits for the stores. More would only take turns at the interpreter's lock, which costs time too.
_THREADS = min(2 * (os.cpu_count() or 1), 8)


@dataclass(frozen=True)
class _Started:
    query: Query
    generations: Mapping[str, Generation]
    vectors: Mapping[Encoder, Future[Floats]]

    def settled(self) -> Embedded:
        """With the vectors that have come. The rest are given up."""
        vectors: dict[str, Floats] = {}
        failures: dict[str, ReelseekError] = {}
        for channel, generation in self.generations.items():
            if not (future := self.vectors.get(generation.encoder)):
                continue
            try:
                vectors[channel] = future.result(timeout=0)
            except ModelError as error:
                failures[channel] = error
            except TimeoutError, futures.CancelledError:
                late = f"{generation.encoder.model} did not answer in time. It is loading, overloaded or hanging."
                failures[channel] = ModelError(late)
        return Embedded(self.query, self.generations, vectors, failures)


class Searcher:
    """Holds no transaction while a model runs."""

    def __init__(
        self,
        catalog: Catalog,
        index: VectorIndex,
        engine: Engine,
        channels: Mapping[str, Channel],
        settings: Settings,
    ) -> None:
        self._catalog, self._index, self._channels, self._settings = catalog, index, channels, settings
        self._text_channels = {name: one.doubt for name, one in channels.items() if isinstance(one, TextChannel)}
        self.vectors, self.cache = QueryVectors(engine, settings.query_cache), ResultCache(settings.result_cache_s)
        self._deadline_s, self._by_mean = settings.deadline_s, settings.fusion == "mean"
        self._usual = {*settings.channels, *Settings.model_fields["channels"].default}
        self._known: Mapping[str, Generation] = {}
        self._look_ahead_at = time.monotonic() + _LOOK_AHEAD_S
        self._pool = ThreadPoolExecutor(_THREADS, "reelseek-search")

    def understood(self, query: Query) -> Query:
        return query.understood(self._channels, self._settings)

    def search(self, scope: Scope, query: Query) -> Results:
        """Each server has the deadline. A model in this process has none, since it may first have to be downloaded."""
        stopwatch, found = Stopwatch(), None
        while found is None:
            started = self._start(scope, query, stopwatch)
            futures.wait(started.vectors.values())
            found = self._rank(scope, started.settled(), stopwatch)
        return found

    async def search_async(self, scope: Scope, query: Query, stopwatch: Stopwatch) -> Results:
        async def in_thread[T](step: Callable[..., T], *arguments: object) -> T:
            return await asyncio.wrap_future(self._pool.submit(contextvars.copy_context().run, step, *arguments))

        self._look_ahead()
        began, found = asyncio.get_running_loop().time(), None
        try:
            async with asyncio.timeout_at(began + self._deadline_s):
                while found is None:
                    blocks = self._must_ask(query) or not self.vectors.starts_queries
                    started = (
                        await in_thread(self._start, scope, query, stopwatch)
                        if blocks
                        else self._start(scope, query, stopwatch)
                    )
                    await _arrived(started.vectors.values(), began + _MODELS_SHARE * self._deadline_s)
                    stopwatch.lap("embed")
                    found = await in_thread(self._rank, scope, started.settled(), stopwatch)
                return found
        except TimeoutError:
            raise DeadlineError(
                f"the search took more than {self._deadline_s:g} s. The server is overloaded, or a store hangs."
            ) from None

    def warm_up(self) -> None:
        """Run each encoder and each index, past the cache, and raise the first error."""
        active = list(filter(_is_of_use, self._ask().values()))
        vectors = {encoder: self.vectors.fresh(encoder, "ready") for encoder in {one.encoder for one in active}}
        for generation in active:
            self._index.search(generation, vectors[generation.encoder].result(), 1, None)

    def _look_ahead(self) -> None:
        """Load what a re-index is building, so that the first search after its switch need not."""

        def load() -> None:
            with contextlib.suppress(ReelseekError):
                for encoder in {generation.encoder for generation in generations.being_built(self._catalog)}:
                    self.vectors.start(WHOLE_LIBRARY, encoder, "ready")

        if time.monotonic() > self._look_ahead_at:
            self._look_ahead_at = time.monotonic() + _LOOK_AHEAD_S
            self._pool.submit(load)

    def _ask(self) -> Mapping[str, Generation]:
        active = self._known = generations.active(self._catalog)
        return active

    def _must_ask(self, query: Query) -> bool:
        """Text goes straight to the encoders that the last search used, and `_rank` finds out if they have changed."""
        return not self._known or query.image is not None

    def _start(self, scope: Scope, query: Query, stopwatch: Stopwatch) -> _Started:
        wanted = _wanted(self._ask() if self._must_ask(query) else self._known, query)
        asked = {
            encoder: query.image if query.image is not None and encoder.image_side else query.text
            for encoder in (generation.encoder for generation in wanted.values())
            if query.text or encoder.image_side
        }
        if not (query.text or asked):
            raise UsageError(
                "an image can only be matched with pictures, and none are indexed in the channels searched."
            )
        started = {encoder: self.vectors.start(scope, encoder, what) for encoder, what in asked.items()}
        stopwatch.cached = bool(started) and all(cached for _, cached in started.values())
        return _Started(query, wanted, {encoder: future for encoder, (future, _) in started.items()})

    def _rank(self, scope: Scope, embedded: Embedded, stopwatch: Stopwatch) -> Results | None:
        """None if the query was embedded for other generations than the catalog now has."""
        stopwatch.lap("queue")
        scope = scope.narrowed(video_ids=embedded.query.video_ids)
        with search_view(self._catalog, scope, embedded.query.filter) as view:
            active = self._known = view.active_generations()
            if _wanted(active, embedded.query) != embedded.generations:
                return None
            self.cache.follow(revision := view.revision())
            if not (found := self.cache.get(scope, (revision, embedded.query))):
                # Text can be there with no generation, if its encoder could not be had.
                texts = {
                    name: doubt for name, doubt in self._text_channels.items() if name in active or name in self._usual
                }
                found = rank(view, self._index, embedded, texts, stopwatch, by_mean=self._by_mean)
                self.cache.put(scope, (revision, embedded.query), found)
            return found


def _wanted(active: Mapping[str, Generation], query: Query) -> dict[str, Generation]:
    return {channel: one for channel, one in active.items() if query.weight(channel) and _is_of_use(one)}


def _is_of_use(generation: Generation) -> bool:
    """A library of talks has no sounds, and need not run their encoder."""
    return bool(generation.encoder.image_side) or not generation.is_empty


async def _arrived(vectors: Iterable[Future[Floats]], until: float) -> None:
    """Wait for them, and at the loop's time `until` cancel those that are late."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(until):
            await asyncio.gather(
                *(asyncio.wrap_future(one) for one in vectors if not one.done()), return_exceptions=True
            )
