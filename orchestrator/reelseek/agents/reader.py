"""The agent that reads one video, and the check of the times that it gives."""

import asyncio
import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reelseek.agents.quoting import own_words
from reelseek.agents.salience import salient
from reelseek.agents.state import Request, Routing
from reelseek.agents.steps import Note
from reelseek.errors import ReelseekError
from reelseek.isolation import isolated
from reelseek.llm import content
from reelseek.llm.client import LanguageModelError, Shape
from reelseek.media import excerpts
from reelseek.places import located
from reelseek.replies import Citation
from reelseek.store.catalog import contents
from reelseek.store.catalog.contents import Frame, Sentence
from reelseek.text import inert, shortened, tidy
from reelseek.types import Hit, Span, Video

_FRAMES = 6
_SOUND_S = 60
_SLACK_S = 1.0
_MOST_WINDOWS = 5
_FINDING = 400
_MATCHED = "(The search found that the {} here matches the request.)"


class Window(Shape):
    start_s: float
    end_s: float
    finding: str


class Reading(Shape):
    windows: list[Window]


@dataclass(frozen=True)
class _Material:
    """What one call is shown."""

    lines: Sequence[Sentence]
    media: Sequence[tuple[Span, content.Part]] = ()


class Reader:
    def __init__(self, request: Request, routing: Routing, video: Video, hit: Hit | None) -> None:
        self._request, self._routing, self._video, self._hit = request, routing, video, hit
        self._desk, self._room = request.desk, request.desk.models.room_bytes
        self._sentences: list[Sentence] = []

    async def notes(self, room_bytes: int) -> list[Note]:
        """What the video has on the request, in about `room_bytes`. Each note's times were shown to the model."""
        lines = await self._read_all(await asyncio.to_thread(self._materials))
        # Notes on a long video's parts are read again like a transcript, for as long as that makes them fewer.
        while len(lines) > _MOST_WINDOWS and sum(map(_size, lines)) > room_bytes:
            fewer = await self._read_all(map(_Material, _parts(lines, self._room)))
            if not 0 < len(fewer) < len(lines):
                break
            lines = fewer
        return [Note(line.text, self._citation(line)) for line in lines]

    def _materials(self) -> list[_Material]:
        """For a summary, the whole video in parts. For a question, as much as fits around the best match."""
        catalog, scope, sees = self._desk.catalog, self._request.scope, self._desk.settings.llm_vision
        timed = [one for one in contents.sentences(catalog, scope, self._video.video_id) if one.end_s < math.inf]
        frames = contents.frames(catalog, scope, self._video.video_id, "visual") if sees else []
        self._sentences = [one for one in timed if one.channel != "translation" and not one.track]
        summarise, hit = self._routing.intent == "summary", self._hit
        if summarise or hit is None:
            parts = list(_parts(self._sentences, self._room)) or [[]]
            edges_s = [0, *(part[0].start_s for part in parts[1:]), self._video.duration_s]
            spans = map(Span, edges_s, edges_s[1:], strict=False)
            return [_Material(part, self._media(frames, span, None)) for part, span in zip(parts, spans, strict=True)]
        wordless = [one for one in hit.evidence if not one.text and one.is_good]
        wordless = [one for one in wordless if not (sees and one.subject == "picture")]
        seen = [Sentence(one.start_s, one.end_s, _MATCHED.format(one.subject), one.channel) for one in wordless]
        nearest = sorted(self._sentences, key=lambda line: max(hit.start_s - line.end_s, line.start_s - hit.end_s))
        lines = sorted(next(_parts([*seen, *nearest], self._room), []), key=lambda line: line.start_s)
        return [_Material(lines, self._media(frames, Span(0, self._video.duration_s), hit))]

    def _media(self, frames: Sequence[Frame], span: Span, moment: Span | None) -> list[tuple[Span, content.Part]]:
        middle_s = _middle(moment or span)
        within = [frame for frame in frames if span.start_s <= _middle(frame) < span.end_s]
        at_match = [frame for frame in within if moment and frame.start_s <= middle_s < frame.end_s]
        chosen = {_middle(frame): frame for frame in (*salient(within, _FRAMES), *at_match)}
        media: list[tuple[Span, content.Part]] = []
        with contextlib.suppress(ReelseekError):  # a file that is out of reach keeps its index
            path = located(self._video.path)
            jpegs = isolated(excerpts.jpegs, path, sorted(chosen)) if chosen else {}
            media += ((chosen[at_s], content.picture(jpeg)) for at_s, jpeg in jpegs.items())
            start_s = max(middle_s - _SOUND_S / 2, span.start_s)
            heard = Span(start_s, min(start_s + _SOUND_S, span.end_s))
            if self._desk.settings.llm_audio and (wav := isolated(excerpts.wav, path, heard)):
                media.append((heard, content.sound(wav)))
        return media

    async def _read_all(self, materials: Iterable[_Material]) -> list[Sentence]:
        return [line for lines in await asyncio.gather(*map(self._read, materials)) for line in lines]

    async def _read(self, material: _Material) -> list[Sentence]:
        video, account = self._video, self._request.account
        asked = content.data(
            request=self._routing.query,
            summarise=self._routing.intent == "summary",
            title=shortened(video.title, _FINDING),
            description=shortened(str(video.metadata.get("description", "")), self._room // 16),
            duration_s=video.duration_s,
            evidence=[
                [round(line.start_s, 1), round(line.end_s, 1), line.channel, line.text] for line in material.lines
            ],
        )
        media = [
            part
            for span, shown in material.media
            for part in (content.data(start_s=round(span.start_s, 1), end_s=round(span.end_s, 1)), shown)
        ]
        try:
            reading = await self._desk.models.ask("reader", "read", [asked, *media], Reading, account)
        except LanguageModelError as error:
            account.failed("reader", error)
            return []
        shown = [*material.lines, *(span for span, _ in material.media)]
        checked = [grounded(window, shown, video.duration_s) for window in reading.windows[:_MOST_WINDOWS]]
        if None in checked:
            account.failed("reader", LanguageModelError("the model cited times that it was not shown."))
        return [line for line in checked if line and line.text]

    def _citation(self, span: Span) -> Citation:
        within = [line for line in self._sentences if line.shared_s(span) > line.length_s / 2]
        said = " ".join(line.text for line in own_words(within))
        video = self._video
        return Citation(
            span.start_s, span.end_s, video.video_id, video.path, video.title, shortened(said, 2000) or None
        )


def grounded(window: Window, shown: Sequence[Span], duration_s: float) -> Sentence | None:
    """The window, if both its ends lie in what was shown; or if it is the whole video, which a title speaks for."""
    finding = shortened(inert(tidy(window.finding)), _FINDING)
    if abs(window.start_s) <= _SLACK_S and abs(window.end_s - duration_s) <= _SLACK_S:
        return Sentence(0, duration_s, finding, "note")
    starts_in, ends_in = (
        [span for span in shown if span.start_s - _SLACK_S <= time_s <= span.end_s + _SLACK_S]
        for time_s in (window.start_s, window.end_s)
    )
    if not starts_in or not ends_in or window.start_s > window.end_s:
        return None
    start_s = max(window.start_s, min(span.start_s for span in starts_in))
    end_s = min(max(window.end_s, start_s + _SLACK_S), max(span.end_s for span in ends_in), duration_s)
    return Sentence(round(start_s, 2), round(end_s, 2), finding, "note") if start_s + 0.01 < end_s else None


def _parts(lines: Iterable[Sentence], room_bytes: int) -> Iterator[list[Sentence]]:
    part: list[Sentence] = []
    used = 0
    for line in lines:
        if part and used + _size(line) > room_bytes:
            yield part
            part, used = [], 0
        part.append(line)
        used += _size(line)
    if part:
        yield part


def _size(line: Sentence) -> int:
    return len(line.text.encode()) + 30  # with its times


def _middle(span: Span) -> float:
    return (span.start_s + span.end_s) / 2
