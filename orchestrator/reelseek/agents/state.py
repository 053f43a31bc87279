"""What the graph's nodes pass on, what a thread remembers, and what they work with."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, TypedDict

from reelseek.agents.intents import Intents
from reelseek.agents.quoting import as_result
from reelseek.core.scope import Scope
from reelseek.llm.client import Account, LanguageModels
from reelseek.replies import Context, Listener, Route, Turn
from reelseek.retrieval.query import Query
from reelseek.retrieval.rerank import Reranker
from reelseek.settings import Settings
from reelseek.store.catalog.database import Catalog
from reelseek.types import Filter, Results

Intent = Literal["find", "question", "summary", "small_talk"]

MOST_VIDEOS = 6
"""How many are read for one answer, unless the user picks more. MAGNET did best with six."""


@dataclass(frozen=True)
class Memory:
    """What a turn knows of its thread."""

    query: str = ""
    shown: list[tuple[str, str]] = field(default_factory=list)
    """The id and title of each of the last search's results."""
    focus: list[str] = field(default_factory=list)
    """The videos that "it" would mean."""
    recent: list[tuple[str, str]] = field(default_factory=list)
    """The last few messages, each with its answer."""


@dataclass(frozen=True)
class Routing:
    intent: Intent
    query: str
    videos: list[str] = field(default_factory=list)
    """Those that the message is about; none for the whole library."""
    missing: int | None = None
    """The number of a result that the message names, and that there is not."""

    @property
    def route(self) -> Route:
        return "chat" if self.videos or self.missing or self.intent == "small_talk" else "search"


class State(TypedDict, total=False):
    memory: Memory
    routing: Routing
    found: Results
    turn: Turn
    context: Context


@dataclass(frozen=True)
class Desk:
    """What every turn works with."""

    settings: Settings
    catalog: Catalog
    search: Callable[[Scope, Query], Awaitable[Results]]
    reranker: Reranker
    models: LanguageModels
    intents: Intents


@dataclass
class Request:
    """One turn, while it lasts."""

    desk: Desk
    scope: Scope
    filter: Filter
    thread_id: str
    message: str
    video_ids: list[str]
    listener: Listener
    account: Account = field(default_factory=Account)
    _searches: dict[str, asyncio.Future[Results]] = field(default_factory=dict)
    _announced: Results | None = None

    def search(self, text: str, video_ids: list[str]) -> asyncio.Future[Results]:
        """Started now, unless this turn has started it already."""
        query = Query(text, top_k=max(len(video_ids), 10), video_ids=video_ids or None, filter=self.filter)
        if repr(query) not in self._searches:
            self._searches[repr(query)] = asyncio.ensure_future(self.desk.search(self.scope, query))
        return self._searches[repr(query)]

    def announce(self, found: Results) -> None:
        """Each list of results replaces the one before."""
        if found != self._announced:
            self._announced = found
            results = list(map(as_result, found.results))
            self.listener("results", {"thread_id": self.thread_id, "results": results, "confident": found.confident})

    async def end(self) -> None:
        for search in self._searches.values():
            search.cancel()
        await asyncio.gather(*self._searches.values(), return_exceptions=True)
