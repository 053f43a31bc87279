"""A library's conversations and reranking, for callers in any thread. Nothing starts until it is first used."""

import asyncio
import copy
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING

from reelseek.core.scope import Scope
from reelseek.engine.protocol import Engine
from reelseek.llm.client import Account, LanguageModels
from reelseek.replies import Listener, Reply
from reelseek.retrieval.query import Query
from reelseek.retrieval.rerank import Reranker
from reelseek.retrieval.searcher import Searcher
from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.settings import Settings
from reelseek.store.catalog import generations
from reelseek.store.catalog.database import Catalog
from reelseek.types import Encoder, Filter, Results

if TYPE_CHECKING:
    from reelseek.agents.conversations import Conversations


class Assistant:
    def __init__(
        self, settings: Settings, catalog: Catalog, engine: Engine, searcher: Searcher, models: LanguageModels
    ) -> None:
        self._settings, self._catalog, self._engine, self._searcher = settings, catalog, engine, searcher
        self._models, self._start = models, models.background.start
        self._reranker = Reranker(self._models, searcher.cache, shows_frames=settings.rerank_frames)

    def start_turn(
        self,
        scope: Scope,
        message: str,
        thread_id: str | None,
        video_ids: Sequence[str] | None,
        wanted: Filter,
        listener: Listener,
    ) -> Future[Reply]:
        """Cancelling the future cancels the turn."""
        return self._start(lambda: self._conversations.turn(scope, message, thread_id, video_ids, wanted, listener))

    def start_rerank(self, scope: Scope, query: Query, found: Results) -> Future[Results]:
        async def rerank() -> Results:
            reranked = await self._reranker.rerank(scope, query.text, found, Account())
            return copy.replace(reranked, results=reranked.results[: query.top_k])

        return self._start(rerank)

    @cached_property
    def _conversations(self) -> Conversations:
        # LangGraph takes most of a second to import, which a search must not pay.
        from reelseek.agents.conversations import Conversations
        from reelseek.agents.intents import Intents
        from reelseek.agents.state import Desk

        is_warm = False

        async def search(scope: Scope, query: Query) -> Results:
            nonlocal is_warm
            query = self._searcher.understood(query)
            if is_warm:
                return await self._searcher.search_async(scope, query, Stopwatch())
            # Loading a model may outlast the deadline.
            found = await asyncio.to_thread(self._searcher.search, scope, query)
            is_warm = True
            return found

        intents = Intents(self._text_encoder, self._engine, self._searcher.vectors)
        desk = Desk(self._settings, self._catalog, search, self._reranker, self._models, intents)
        return Conversations(desk)

    def _text_encoder(self) -> Encoder:
        """The library's own, so that the router finds a message's vector where the search left it."""
        own = generations.encoder_of(self._catalog, "text")
        return own or self._engine.describe(self._settings.encoder("text"))
