"""What the graph's nodes pass on, what a thread remembers, and what they work with."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

from langgraph.channels import UntrackedValue

from reelseek.agents.intents import Intents
from reelseek.agents.quoting import as_result
from reelseek.llm.client import Account, LanguageModels
from reelseek.replies import Listener, Route
from reelseek.retrieval.query import Query
from reelseek.retrieval.rerank import Reranker
from reelseek.settings import Settings
from reelseek.store.catalog import Catalog
from reelseek.types import Results

Intent = Literal["find", "question", "summary", "small_talk"]

MOST_VIDEOS = 6
"""How many are read for one answer, unless the user picks more. MAGNET did best with six."""


class Memory(TypedDict):
    """Kept with every turn of a thread, so its form is a stored format."""

    turns: int
    query: str
    shown: list[tuple[str, str]]
    """The id and title of each of the last search's results."""
    focus: list[str]
    """The videos that "it" would mean."""
    recent: list[tuple[str, str]]
    last: str
    """The turn itself as JSON in ASCII, which can hold any file's name."""


BLANK = Memory(turns=0, query="", shown=[], focus=[], recent=[], last="")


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
    routing: Annotated[Routing, UntrackedValue]
    found: Annotated[Results, UntrackedValue]


@dataclass(frozen=True)
class Desk:
    """What every turn works with."""

    settings: Settings
    catalog: Catalog
    search: Callable[[Query], Awaitable[Results]]
    reranker: Reranker
    models: LanguageModels
    intents: Intents


@dataclass
class Request:
    """One turn, while it lasts."""

    desk: Desk
    thread_id: str
    message: str
    video_ids: list[str]
    listener: Listener
    account: Account = field(default_factory=Account)
    _searches: dict[str, asyncio.Future[Results]] = field(default_factory=dict)
    _announced: Results | None = None

    def search(self, text: str, video_ids: list[str]) -> asyncio.Future[Results]:
        """Started now, unless this turn has started it already."""
        query = Query(text, top_k=max(len(video_ids), 10), video_ids=video_ids or None)
        if repr(query) not in self._searches:
            self._searches[repr(query)] = asyncio.ensure_future(self.desk.search(query))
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
