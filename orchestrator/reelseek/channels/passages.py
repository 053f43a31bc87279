"""Timed lines regrouped into the passages that are searched."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from reelseek.types import MAX_SEGMENT_S, Line

# Lengths are in UTF-8 bytes, which follow the amount said more evenly across scripts than characters do.
_SHORTEST = 25
_LONGEST = 240
_PAUSE_S = 3.0
_SENTENCE_END = re.compile(r"(?<=[.!?؟।])\s+|(?<=[。！？])\s*(?=.)")
_FULL_STOPS = tuple(".!?؟।。！？")


def passages(lines: Iterable[Line]) -> Iterator[Line]:
    """Each sentence, for a tight match, and each pair of neighbours, for what is said across two."""
    sentences = list(_sentences(piece for line in lines for piece in _pieces(line)))
    yield from sentences
    yield from (_joined(pair) for pair in itertools.pairwise(sentences) if _continues(pair[:1], pair[1]))


def sentences_of(text: str) -> list[str]:
    """Untimed text in parts that an encoder reads whole."""
    return [line.text for line in _sentences(_pieces(Line(0, 0, text)))]


def _pieces(line: Line) -> Iterator[Line]:
    """The line cut after each sentence, with its time shared out by length."""
    width = _LONGEST * len(line.text) // max(_size(line.text), 1)
    texts = [part for text in _SENTENCE_END.split(line.text) for part in textwrap.wrap(text, max(width, 1))]
    offsets = [0, *itertools.accumulate(map(len, texts))]
    times_s = [round(line.start_s + line.length_s * offset / max(offsets[-1], 1), 2) for offset in offsets]
    return map(Line, times_s, times_s[1:], texts, strict=False)


def _sentences(pieces: Iterable[Line]) -> Iterator[Line]:
    held: list[Line] = []
    for piece in pieces:
        size = sum(_size(part.text) for part in held)
        ended = size >= _SHORTEST and (held[-1].text.endswith(_FULL_STOPS) or size + _size(piece.text) > _LONGEST)
        if held and (ended or not _continues(held, piece)):
            yield _joined(held)
            held = []
        held.append(piece)
    if held:
        yield _joined(held)


def _continues(held: Sequence[Line], line: Line) -> bool:
    return line.start_s - held[-1].end_s <= _PAUSE_S and line.end_s - held[0].start_s <= MAX_SEGMENT_S


def _joined(lines: Sequence[Line]) -> Line:
    return Line(lines[0].start_s, max(line.end_s for line in lines), " ".join(line.text for line in lines))


def _size(text: str) -> int:
    return len(text.encode())
