"""The plain values of a conversation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from reelseek.types import Hit, Span

Route = Literal["search", "chat"]
type Listener = Callable[[str, Any], None]
"""Told each event's name and data, from another thread."""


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


@dataclass(frozen=True)
class Turn:
    message: str
    reply: Reply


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
