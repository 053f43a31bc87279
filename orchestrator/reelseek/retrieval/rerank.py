"""A language model's order for the best hits, and a line on each, in one call."""

import asyncio
import contextlib
import copy
from collections.abc import Iterator, Sequence

from reelseek.core.scope import Scope
from reelseek.errors import ReelseekError
from reelseek.isolation import isolated
from reelseek.llm import content
from reelseek.llm.client import Account, LanguageModelError, LanguageModels, Shape
from reelseek.media.excerpts import jpegs
from reelseek.places import located
from reelseek.replies import Result
from reelseek.retrieval.cache import ResultCache
from reelseek.retrieval.query import RERANKED
from reelseek.text import inert, shortened, tidy
from reelseek.types import Hit, Results

_LINE = 200


class Placed(Shape):
    video: int
    summary: str


class Ranking(Shape):
    videos: list[Placed]


class Reranker:
    def __init__(self, models: LanguageModels, cache: ResultCache, *, shows_frames: bool) -> None:
        self._models, self._cache, self._shows_frames = models, cache, shows_frames

    async def rerank(self, scope: Scope, query: str, found: Results, account: Account) -> Results:
        """Hits that the model ranked are `Result`s. With no model, or one that fails, `found` stands."""
        hits, key = found.results[:RERANKED], ("rerank", query, found)
        if not (hits and query and self._models.model("rerank")):
            return found
        if known := self._cache.get(scope, key):
            return known
        room = self._models.room_bytes // (4 * RERANKED)
        described = [_described(number, hit, room) for number, hit in enumerate(hits, 1)]
        shown = await asyncio.to_thread(lambda: list(_frames(hits))) if self._shows_frames else []
        try:
            asked = [content.data(query=query, videos=described), *shown]
            ranking = await self._models.ask("rerank", "rerank", asked, Ranking, account)
            reranked = copy.replace(found, results=[*_ordered(hits, ranking), *found.results[RERANKED:]])
        except LanguageModelError as error:
            account.failed("rerank", error)
            return copy.replace(found, degraded=sorted([*found.degraded, "rerank"]))
        self._cache.put(scope, key, reranked)
        return reranked


def _described(number: int, hit: Hit, room: int) -> dict[str, object]:
    evidence = [
        {"channel": one.channel, "score": round(one.score, 2), "text": one.text and shortened(one.text, room)}
        for one in hit.evidence
    ]
    return {"video": number, "title": shortened(hit.title, _LINE), "evidence": evidence}


def _frames(hits: Sequence[Hit]) -> Iterator[content.Part]:
    for number, hit in enumerate(hits, 1):
        with contextlib.suppress(ReelseekError):  # a file that is out of reach keeps its index
            for jpeg in isolated(jpegs, located(hit.path), [(hit.start_s + hit.end_s) / 2]).values():
                yield from (content.data(video=number), content.picture(jpeg))


def _ordered(hits: Sequence[Hit], ranking: Ranking) -> list[Hit]:
    """Those that the model left out come last."""
    summaries = {placed.video - 1: shortened(inert(tidy(placed.summary)), _LINE) for placed in ranking.videos}
    if not summaries or len(summaries) < len(ranking.videos) or summaries.keys() - range(len(hits)):
        raise LanguageModelError("the model did not name the videos that it was given.")
    ranked = [Result(**vars(hits[at]), summary=line) if line else hits[at] for at, line in summaries.items()]
    return [*ranked, *(hit for at, hit in enumerate(hits) if at not in summaries)]
