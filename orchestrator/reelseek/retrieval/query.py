"""A search request, checked and put in its one canonical form."""

import copy
import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from reelseek.channels.lineup import channel_names
from reelseek.errors import UsageError
from reelseek.places import canonical_roots
from reelseek.settings import Settings
from reelseek.text import fold, language_code
from reelseek.types import Filter

GroupBy = Literal["video", "moment"]

MAX_TOP_K = 1000
RERANKED = 10
_LONGEST_QUERY = 2000  # characters; the encoders read fewer still


@dataclass
class Query:
    text: str = ""
    image: bytes | None = None
    top_k: int = 10
    group_by: GroupBy = "video"
    channels: Sequence[str] | None = None
    weights: Mapping[str, float] = field(default_factory=dict)
    video_ids: Sequence[str] | None = None
    filter: Filter = field(default_factory=Filter)
    rerank: bool | None = None

    def __post_init__(self) -> None:
        self.text = fold(self.text.strip()[: 10 * _LONGEST_QUERY])[:_LONGEST_QUERY]
        if not self.text and self.image is None:
            raise UsageError("the query is empty. Give some words, or an image.")
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise UsageError(f"top_k is {self.top_k}; it must be from 1 to {MAX_TOP_K}.")
        if self.group_by not in ("video", "moment"):
            raise UsageError(f"group_by is {self.group_by!r}; it must be 'video' or 'moment'.")
        for channel, weight in self.weights.items():
            if not 0 <= weight < math.inf:
                raise UsageError(f"the weight of {channel} is {weight}; it must be 0 or more.")

    def understood(self, known: Collection[str], settings: Settings) -> Query:
        """With the library's own names for channels, folders and languages, and the settings' defaults."""
        wanted, weights = self.filter, self.weights
        channels = settings.search_channels or None if self.channels is None else self.channels
        if wanted.language is not None and not language_code(wanted.language):
            raise UsageError(f"{wanted.language!r} is not a language code, such as en or zh.")
        folders = [wanted.folders] if isinstance(wanted.folders, str | os.PathLike) else wanted.folders
        return copy.replace(
            self,
            channels=None if channels is None else channel_names(channels, known),
            rerank=settings.rerank if self.rerank is None else self.rerank,
            weights=dict(zip(channel_names(weights, known), weights.values(), strict=True)) if weights else {},
            video_ids=[self.video_ids] if isinstance(self.video_ids, str) else self.video_ids,
            filter=copy.replace(
                wanted,
                folders=folders and list(map(str, canonical_roots(folders))),
                language=language_code(wanted.language),
            ),
        )

    @property
    def before_rerank(self) -> Query:
        return copy.replace(self, top_k=max(self.top_k, RERANKED), rerank=False) if self.rerank else self

    def weight(self, channel: str) -> float:
        """0 for a channel that is left out."""
        return self.weights.get(channel, 1.0) if self.channels is None or channel in self.channels else 0.0
