"""SubRip and WebVTT as timed text. FFmpeg's readers take `<`, braces and backslashes in people's words for markup."""

import html
import re
from collections.abc import Iterator

from reelseek.errors import InputError
from reelseek.types import Line

_CLOCK = r"(?:(\d{1,6}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_TIMING = re.compile(rf"{_CLOCK}\s*(-+)>\s*{_CLOCK}(?:\s+(.*))?")
_SETTINGS = re.compile(r"(?:[A-Za-z]\w*:\S+\s*)*")  # such as align:start or X1:40
_BROKEN_TIMING = re.compile(r"\S*\d:\S*\s*-->\s*\S*:\S*")
_VTT_BLOCK = re.compile(r"NOTE(?:\s.*)?|STYLE|REGION")

_VALUE = r"""(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+)"""
_TAGS = (
    r"</?(?:[bicus]|em|strong|font|span|ruby|rt)(?:\.[\w.-]+)?>",
    rf"<(?:font|span)(?:\s+[\w-]+\s*=\s*{_VALUE})+\s*>",
    r"<v(?:\.[\w.-]+)?\s[^<>\n]+>(?=.*</v>)|(?:^|(?<=^- ))<v(?:\.[\w.-]+)?\s[^<>\n]+>|</v>",
    r"<lang [A-Za-z0-9-]+>|</lang>",
    r"<\d[\d:]{4,}\.\d{3}>",
    # The overrides of ASS that converters leave behind, such as {\an8}.
    r"\{(?:\\(?:an?\d+|[bius]\d+|(?:pos|move|fad)\([-\d., ]*\)|[1-4]?c&H[\dA-F]+&?|fs[\d.]+|fn[^\\{}]+))+\}",
)
_MARKUP = re.compile("|".join(_TAGS), re.IGNORECASE | re.MULTILINE)
_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_ENTITY = re.compile(
    r"&(?:#\d{1,7}|#x[\da-f]{1,6}|amp|lt|gt|quot|apos|nbsp|lrm|rlm|[a-z]{1,2}(?:acute|grave|uml));", re.I
)


def parse_cues(text: str, name: str) -> list[Line]:
    """The cues of a file called `name`, each with its rows and its markup. A cue is found by its timing line."""
    rows = [row.strip() for row in text.split("\n")]
    is_vtt = text.startswith("WEBVTT")
    timings = dict(_timings(rows, name))
    starts = list(timings)
    cues = []
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        own = rows[start + 1 : following]
        if following is not None and _ends_with_identifier(own, is_vtt=is_vtt):
            own.pop()
        cues.append(Line(*timings[start], "\n".join(_before_other_blocks(own) if is_vtt else own)))
    return cues


def without_markup(text: str) -> str:
    """Only the tags and entities that subtitles use are taken for markup. All else is what someone wrote."""
    bare = _MARKUP.sub("", _BREAK.sub("\n", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), bare)


def _timings(rows: list[str], name: str) -> Iterator[tuple[int, tuple[float, float]]]:
    """The number of each row that times a cue, with its start and end."""
    last = -2
    for at, row in enumerate(rows):
        before = rows[at - 1] if at else ""
        is_first_text = at == last + 1
        starts_block = not is_first_text and (not before or before.isdigit() or at < 2 or not rows[at - 2])
        found = _TIMING.fullmatch(row)
        if found and (_is_strict(found) or (starts_block and _SETTINGS.fullmatch(found[10] or ""))):
            last = at
            yield at, (_seconds(*found.group(1, 2, 3, 4)), _seconds(*found.group(6, 7, 8, 9)))
        elif starts_block and not found and _BROKEN_TIMING.match(row):
            raise InputError(f"{name} has a time that cannot be read: {row[:80]!r}.")


def _is_strict(timing: re.Match[str]) -> bool:
    """With fractions and a whole arrow, it is no time of day that someone mentions."""
    return bool(timing[4] and timing[9] and len(timing[5]) > 1)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return round(3600 * int(hours or 0) + 60 * int(minutes) + int(seconds) + float(f"0.{fraction or 0}"), 3)


def _ends_with_identifier(rows: list[str], *, is_vtt: bool) -> bool:
    """Whether the last row numbers or names the next cue."""
    if not rows:
        return False
    stands_apart = len(rows) > 1 and not rows[-2]
    return rows[-1].isdigit() or (is_vtt and stands_apart)


def _before_other_blocks(rows: list[str]) -> list[str]:
    for at in range(1, len(rows)):
        if not rows[at - 1] and _VTT_BLOCK.fullmatch(rows[at]):
            return rows[:at]
    return rows
