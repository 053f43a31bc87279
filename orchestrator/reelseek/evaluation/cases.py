"""Labelled queries, whatever file they came from."""

from dataclasses import dataclass, field

from reelseek.types import Span


@dataclass
class Label:
    relevance: int = 1
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """One step of an answer, with the times that it cites in each video."""

    text: str
    spans: dict[str, list[Span]]


@dataclass
class Case:
    id: str
    query: str
    labels: dict[str, Label] = field(default_factory=dict)
    """By the name of a video: as the file has it, and the video's id once that is looked up."""
    kind: str = ""
    steps: list[Step] = field(default_factory=list)
    """The right answer, if one is given."""
    folder: str = ""
    """Where its videos are looked for first."""

    @property
    def spans(self) -> dict[str, list[Span]]:
        return {name: label.spans for name, label in self.labels.items() if label.spans and label.relevance > 0}
