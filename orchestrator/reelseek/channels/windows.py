"""Speech packed into Whisper's 30-second windows, with the silences left out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reelseek.channels.protocol import Reached
from reelseek.engine.protocol import Engine
from reelseek.media.audio import levelled, sound
from reelseek.text import tidy
from reelseek.types import AUDIO_RATE, Floats, Line, Span

_WINDOW = 30 * AUDIO_RATE
_BLOCK_S = 120
_LONGEST_PAUSE_S = 8  # Whisper runs a line across whatever is joined, so speech far apart is kept apart
_EDGE_S = 0.7


@dataclass(frozen=True)
class Window:
    audio: Floats
    spans: list[Span]
    """Where its pieces lie in the recording."""

    def placed(self, line: Line) -> Line:
        """A line timed within the window, retimed to the recording."""
        joins_s = np.cumsum([0.0, *(span.length_s for span in self.spans)])
        # A time just past a join means the join: otherwise the line would reach across the silence.
        edge_s = min(_EDGE_S, line.length_s / 2)
        pieces = np.searchsorted(joins_s[1:-1], [line.start_s + edge_s, line.end_s - edge_s])
        start_s, end_s = (
            self.spans[piece].start_s + float(np.clip(time_s - joins_s[piece], 0, self.spans[piece].length_s))
            for piece, time_s in zip(pieces, (line.start_s, line.end_s), strict=True)
        )
        return Line(round(start_s, 2), round(end_s, 2), tidy(line.text))


def speech_windows(path: Path, engine: Engine, reached: Reached) -> Iterator[Window]:
    return _packed(_stretches(sound(path, block_s=_BLOCK_S), engine, reached))


def _stretches(
    blocks: Iterable[tuple[float, Floats]], engine: Engine, reached: Reached
) -> Iterator[tuple[float, Floats]]:
    """Each stretch of speech with its start. One that a block's end cuts off is looked at again with the next."""
    held_s, held = 0.0, np.empty(0, np.float32)
    for start_s, block in blocks:
        reached(start_s)
        audio = levelled(block)
        if len(held) and start_s - (held_s + len(held) / AUDIO_RATE) < 0.01:
            start_s, audio = held_s, np.concatenate([held, audio])
        elif len(held):
            yield held_s, held
        held = audio[:0]
        for first, last in engine.find_speech(audio).tolist():
            if last < len(audio):
                yield start_s + first / AUDIO_RATE, audio[first:last]
            else:
                held_s, held = start_s + first / AUDIO_RATE, audio[first:]
    if len(held):
        yield held_s, held


def _packed(stretches: Iterable[tuple[float, Floats]]) -> Iterator[Window]:
    pieces: list[Floats] = []
    spans: list[Span] = []
    for start_s, audio in stretches:
        full = sum(map(len, pieces)) + len(audio) > _WINDOW
        if pieces and (full or start_s - spans[-1].end_s > _LONGEST_PAUSE_S):
            yield Window(np.concatenate(pieces), spans)
            pieces, spans = [], []
        pieces.append(audio)
        spans.append(Span(start_s, start_s + len(audio) / AUDIO_RATE))
    if pieces:
        yield Window(np.concatenate(pieces), spans)
