"""The plain values of a conversation."""

import copy
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from reelseek.types import Hit, Span

Route = Literal["search", "chat"]
type Listener = Callable[[str, Any], None]
"""Told each event's name and data, from another thread."""

_MARKS = re.compile(r"(?: \[\d+\])+$")
_REMOVED = "(This rested on a video that has been removed.)"


@dataclass(frozen=True)
class Result(Hit):
    summary: str
    """One line on what the video has at this moment."""


@dataclass(frozen=True)
class Citation(Span):
    """`[n]` in an answer is its nth citation."""

    video_id: str
    path: str
    title: str
    text: str | None
    """What the video says there, word for word."""


@dataclass
class Usage:
    """What language models were asked for, in their own tokens."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


@dataclass(frozen=True)
class Reply:
    thread_id: str
    route: Route
    answer: str
    results: list[Result]
    citations: list[Citation]
    quoted: bool
    """Whether the answer is made of the videos' own words, and not a language model's."""
    degraded: list[str]
    """Channels that could not be searched in full, and the steps for which a language model failed."""
    usage: Usage

    @property
    def video_ids(self) -> set[str]:
        return {result.video_id for result in self.results} | {citation.video_id for citation in self.citations}

    def without(self, video_ids: Collection[str]) -> Reply:
        """With no result or citation of these videos, and no line of the answer that cites one."""
        kept = [citation for citation in self.citations if citation.video_id not in video_ids]
        lines = []
        for line in self.answer.split("\n"):
            marks = _MARKS.search(line)
            cited = [self.citations[int(number) - 1] for number in re.findall(r"\d+", marks[0])] if marks else []
            if all(citation in kept for citation in cited):
                lines.append(_MARKS.sub("", line) + "".join(f" [{kept.index(citation) + 1}]" for citation in cited))
            elif _REMOVED not in lines:
                lines.append(_REMOVED)
        results = [result for result in self.results if result.video_id not in video_ids]
        return copy.replace(self, answer="\n".join(lines), results=results, citations=kept)


@dataclass(frozen=True)
class Turn:
    message: str
    reply: Reply


@dataclass(frozen=True)
class Context:
    """What a thread's next message may point at. It is stored with each turn."""

    query: str = ""
    shown: list[str] = field(default_factory=list)
    """The ids of the last search's results."""
    focus: list[str] = field(default_factory=list)
    """The videos that "it" would mean."""


@dataclass(frozen=True)
class Thread:
    thread_id: str
    title: str
    began: str
    """In ISO 8601."""


@dataclass(frozen=True)
class Threads:
    threads: list[Thread]
    next_cursor: str | None
