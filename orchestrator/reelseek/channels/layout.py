"""Lines at their places in frames, merged into timed passages."""

import copy
from collections.abc import Iterator, Sequence

from reelseek.channels.reading import Writing
from reelseek.text import terms
from reelseek.types import Line

# In UTF-8 bytes, as in passages.py.
_WHOLE = 40
_LONGEST = 200
_BLINK_S = 4.0
_GROWING_S = 3.0


def timed(pages: Sequence[Sequence[Writing]], edges_s: Sequence[float]) -> list[Line]:
    """Each passage for as long as it stays. Page i stands for the time from `edges_s[i]` to `edges_s[i + 1]`."""
    ended: list[Line] = []
    showing: dict[str, Line] = {}
    for page, start_s, end_s in zip(pages, edges_s, edges_s[1:], strict=False):
        now = {"".join(terms(text, query=True)): text for text in paragraphs(page)}
        for key in [key for key, line in showing.items() if start_s - line.end_s > _BLINK_S]:
            ended.append(showing.pop(key))
        for key, text in now.items():
            if key not in showing:
                # What is being typed, or is sliding in, is part of what it becomes.
                parts = [old for old in showing.keys() - now if old in key and showing[old].length_s <= _GROWING_S]
                showing[key] = Line(min([start_s, *(showing.pop(old).start_s for old in parts)]), end_s, text)
            showing[key] = copy.replace(showing[key], end_s=end_s)
    lines = (Line(round(line.start_s, 2), round(line.end_s, 2), line.text) for line in (*ended, *showing.values()))
    return sorted(lines, key=lambda line: line.start_s)


def paragraphs(page: Sequence[Writing]) -> Iterator[str]:
    """Short neighbours are joined, and so is a line that goes on from the last."""
    for block in _blocks(page):
        held = ""
        for line in block:
            size = len(held.encode())
            if held and (size + len(line.text.encode()) > _LONGEST or (size >= _WHOLE and not line.text[0].islower())):
                yield held
                held = ""
            held = f"{held} {line.text}".lstrip()
        yield held


def _blocks(page: Sequence[Writing]) -> list[list[Writing]]:
    blocks: list[list[Writing]] = []
    for line in sorted(_rows(page), key=lambda line: (line.top, line.left)):
        if (block := next((block for block in reversed(blocks) if _lies_under(line, block[-1])), None)) is None:
            blocks.append(block := [])
        block.append(line)
    return blocks


def _rows(page: Sequence[Writing]) -> list[Writing]:
    """Wide spaces make the finder give each word a box of its own."""
    rows: list[Writing] = []
    for word in sorted(page, key=lambda word: word.left):
        for at, row in enumerate(rows):
            level = abs(row.top + row.bottom - word.top - word.bottom) < min(row.height, word.height)
            if level and abs(word.left - row.right) < min(row.height, word.height):
                rows[at] = copy.replace(row, right=word.right, text=f"{row.text} {word.text}")
                break
        else:
            rows.append(word)
    return rows


def _lies_under(line: Writing, above: Writing) -> bool:
    lower, higher = sorted((line.height, above.height))
    in_column = line.left < above.right and above.left < line.right
    return in_column and higher < 1.7 * lower and line.top - above.bottom < 0.7 * lower
