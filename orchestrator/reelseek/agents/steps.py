"""An answer as it is written: a step on each line, which ends with the numbers of its citations."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import regex

from reelseek.replies import Citation
from reelseek.text import inert

_MARK = re.compile(r"\s*\[(\d{1,6}(?:, ?\d{1,6})*)\](?=([.,;:!?。，]+(?:\s|$))?)")
# What more text could still turn into a link or a mark.
_UNFINISHED = regex.compile(r"(?r)(?:[!-~]|(?<=\[[\d, ]*\d,) |(?<=\][!-~。，]*)[。，])*$")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Note:
    """A statement, and the checked place in a video that it rests on."""

    text: str
    citation: Citation


class Steps:
    """Nothing is passed on that would have to be taken back: a line waits for its first mark that names a note."""

    def __init__(self, passed_on: Callable[[str], None], notes: Sequence[Note] | None = None) -> None:
        """Without `notes` the text needs no citations, and can have none."""
        self.text = ""
        self.citations: list[Citation] = []
        self._passed_on, self._notes = passed_on, notes
        self._line, self._sent = "", 0

    def write(self, text: str) -> None:
        """Take the next of a model's words."""
        *whole, self._line = (self._line + _CONTROLS.sub("", text)).split("\n")
        for line in whole:
            self._end(line)
        self._show(_UNFINISHED.sub("", self._line, 1))

    def close(self) -> None:
        self._end(self._line)
        self._line = ""

    def add(self, notes: Iterable[Note]) -> None:
        """Notes as steps of their own. Their text is already inert."""
        for note in notes:
            self.say(note.text + self._marks([note.citation]))

    def say(self, line: str) -> None:
        self._send(f"\n{line}" if self.text else line)

    def _end(self, line: str) -> None:
        self._show(line)
        if self._sent:
            self._send(self._marks(self._cited(line)))
        self._sent = 0

    def _show(self, line: str) -> None:
        clean = inert(" ".join(_MARK.sub(lambda mark: "" if mark[2] else " ", line).split()))
        if len(clean) > self._sent and (self._notes is None or self._cited(line)):
            (self._send if self._sent else self.say)(clean[self._sent :])
            self._sent = len(clean)

    def _cited(self, line: str) -> list[Citation]:
        notes = self._notes or []
        numbers = (int(number) for mark in _MARK.finditer(line) for number in mark[1].split(","))
        return [notes[number - 1].citation for number in numbers if 0 < number <= len(notes)]

    def _marks(self, citations: Sequence[Citation]) -> str:
        self.citations = list(dict.fromkeys([*self.citations, *citations]))
        numbers = sorted({self.citations.index(citation) + 1 for citation in citations})
        return "".join(f" [{number}]" for number in numbers)

    def _send(self, text: str) -> None:
        if text:
            self.text += text
            self._passed_on(text)
