"""The plain values that every layer shares. Times are seconds from the start of playback."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Ints = NDArray[np.int64]
type Pixels = NDArray[np.uint8]
Status = Literal["done", "pending", "failed"]
Medium = Literal["text", "visual", "sound"]
Metadata = dict[str, str | float | list[str]]
type Edits = Mapping[str, str | float | list[str] | None]
"""Fields that override all other metadata. None takes a field away."""
JobState = Literal["queued", "running", "done", "failed", "cancelled"]
type Part = Literal["picture", "sound", "subtitles", "tags", "language"]
"""What of a video can change while it stays the same video."""

DEFAULT_COLLECTION = "default"
MAX_SEGMENT_S = 30.0
AUDIO_RATE = 16_000
GOOD_SCORE = 0.5
"""A match is good when it scores above this."""


@dataclass(frozen=True)
class Span:
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s

    def shared_s(self, other: Span) -> float:
        return max(0.0, min(self.end_s, other.end_s) - max(self.start_s, other.start_s))


@dataclass(frozen=True)
class Line(Span):
    """Timed text: a line of a transcript, or a passage. Text about the whole video ends at infinity."""

    text: str


@dataclass(frozen=True)
class Media:
    """What a file holds. Width and height are as displayed, and None for sound alone."""

    duration_s: float
    width: int | None
    height: int | None
    has_audio: bool
    tags: Mapping[str, str]


class StreamDigest(TypedDict):
    data: str
    """The hash of its packets, which a remux or a tag editor leaves as they are."""
    form: str
    """What else decides how it is played, such as a rotation."""
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Signature:
    """What is kept of a recording, to know it again in other bytes. Pictures and spectra are in base64."""

    streams: Mapping[Part, StreamDigest]
    pictures: Sequence[tuple[float, str]]
    """Each with its time."""
    sounds: Sequence[tuple[float, float, str]]
    """Each with its start and end."""


@dataclass(frozen=True)
class Text:
    """What a text channel found in one video."""

    passages: Sequence[Line]
    lines: Sequence[Line] = ()
    language: str | None = None
    metadata: Metadata | None = None
    other_tracks: Sequence[Sequence[Line]] = ()
    """The passages of each track of subtitles that is searched, and is not the transcript."""


@dataclass(frozen=True)
class Segment:
    """At most 30 s of frames. Frame i stands for the time from `edges_s[i]` to `edges_s[i + 1]`."""

    frames: NDArray[np.float16]
    edges_s: NDArray[np.float64]
    baselines: Floats
    """How well each frame matches captions that were not written for it."""

    @property
    def vector(self) -> Floats:
        """What the vector index holds for the whole segment."""
        mean: Floats = np.sqrt(np.diff(self.edges_s) + 1e-3).astype(np.float32) @ self.frames
        return mean / np.linalg.norm(mean)


@dataclass(frozen=True)
class Encoder:
    """An embedding model, as an engine or a library describes it."""

    model: str
    family: str
    fingerprint: str
    dimensions: int
    image_side: int
    """The side of the square pictures that it takes; 0 if it takes none."""
    image_unit: int = 0
    """If not 0, a picture keeps its shape, at the square's area, with sides that are multiples of this."""
    window: int = 1
    """How many frames in a row make one vector."""
    audio_rate: int = 0
    """The sample rate of the sounds that it takes; 0 if it takes none."""

    @property
    def medium(self) -> Medium | None:
        """What it embeds besides queries. None for a model that makes no vectors."""
        return "visual" if self.image_side else "sound" if self.audio_rate else "text" if self.dimensions else None

    @classmethod
    def from_card(cls, model: str, card: Mapping[str, Any]) -> Encoder:
        """`card` describes an export, and so says more than a library may depend on."""
        return cls(model, **{name: card[name] for name in cls.__dataclass_fields__.keys() & card.keys()})

    def fit(self, width: int, height: int) -> tuple[int, int]:
        """The width and height to which a picture is scaled."""
        if not self.image_unit:
            return self.image_side, self.image_side
        units, stretch = self.image_side / self.image_unit, min(max(width / height, 1 / 8), 8) ** 0.5
        return max(round(units * stretch), 1) * self.image_unit, max(round(units / stretch), 1) * self.image_unit


@dataclass(frozen=True)
class Coded:
    """Parts of one video, for an engine to decode."""

    chunks: Sequence[bytes]
    """MP4 files that each start at a key frame."""
    wanted: Sequence[Sequence[int]]
    """The numbers of the frames to take from each."""
    size: tuple[int, int]
    """The width and height to scale them to, once upright."""
    orientation: tuple[bool, int, int]
    """Whether to swap the axes, and then the direction of x and of y."""
    luma: tuple[float, float]
    """Red's and blue's shares of luma in the stream's colour space."""


@dataclass(frozen=True)
class Reference:
    """What an encoder makes of text that was written for no video."""

    noise: Floats
    """The direction of random letters."""
    captions: Floats
    """General captions of web video; none for an encoder of text alone."""


@dataclass(frozen=True)
class Generation:
    """One channel's vectors from one encoder."""

    id: int
    channel: str
    encoder: Encoder
    noise: Floats = field(compare=False)
    is_empty: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Video:
    video_id: str
    path: str
    title: str
    duration_s: float
    width: int | None
    height: int | None
    channels: dict[str, Status]
    language: str | None
    metadata: Metadata
    paths: list[str]
    errors: dict[str, str]
    """The reason for each failed channel."""
    collection: str = DEFAULT_COLLECTION


@dataclass(frozen=True)
class Page:
    videos: list[Video]
    next_cursor: str | None


@dataclass(frozen=True)
class Evidence(Span):
    channel: str
    score: float
    text: str | None = None

    @property
    def is_good(self) -> bool:
        return self.score > GOOD_SCORE

    @property
    def subject(self) -> str:
        """What matched, where it is no text."""
        return "sound" if self.channel == "sound" else "picture"


@dataclass(frozen=True)
class Hit(Span):
    video_id: str
    path: str
    title: str
    score: float
    evidence: list[Evidence]

    @property
    def is_good(self) -> bool:
        return self.score > GOOD_SCORE


@dataclass(frozen=True)
class Results:
    results: list[Hit]
    confident: bool
    degraded: list[str]
    """Channels that could not be searched in full."""


@dataclass(frozen=True)
class Filter:
    """Limits a search to the videos that meet every condition given. An empty list holds nothing."""

    folders: Sequence[str] | None = None
    """Folders or files; a video may lie in any one of them."""
    language: str | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    metadata: Mapping[str, str | float | Sequence[str | float]] = field(default_factory=dict)
    """Each field must have the value given, or one of the values listed."""
    collections: Sequence[str] | None = None


@dataclass(frozen=True)
class Key:
    """A caller's key, without its secret."""

    name: str
    collections: list[str]
    may_write: bool
    created: str


@dataclass(frozen=True)
class Failure:
    path: str
    reason: str


@dataclass(frozen=True)
class Report:
    """The outcome of indexing, counted in files."""

    indexed: int
    unchanged: int
    failed: list[Failure]


@dataclass(frozen=True)
class Job:
    """Indexing that a server has taken on."""

    job_id: str
    state: JobState
    path: str
    video_id: str | None
    """Of the video at `path`, once it has been read."""
    step: str | None
    progress: float
    """The share of `step` that is done."""
    report: Report | None
    reason: str | None
    """Why it failed."""
    created: str


@dataclass(frozen=True)
class Jobs:
    jobs: list[Job]
    next_cursor: str | None


@dataclass(frozen=True)
class Change:
    """What a re-index does to one channel."""

    channel: str
    old_model: str
    new_model: str
    videos: int
    """Those that were left to do when it began."""
    duration_s: float
    estimate_s: float | None = None
    """In a dry run, about how long that would take here."""


@dataclass(frozen=True)
class Reindexed:
    changes: list[Change]
    switched: bool
    failed: list[Failure]
