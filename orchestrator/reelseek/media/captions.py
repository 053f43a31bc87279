"""A transcript as a subtitle file."""

import html
import re
from collections.abc import Iterable
from typing import Literal

from reelseek.types import Line

SubtitleFormat = Literal["srt", "vtt"]

# SubRip has no escapes. A word joiner shows as nothing, and keeps players from reading what follows as markup.
_SUBRIP_SYNTAX = re.compile(r"<(?=[/\w]|[^<>]*>)|\{(?=\\|\w:)|--(?=>)|\\(?=[Nnh])|&(?=#?\w+;)")


def as_subtitles(lines: Iterable[Line], kind: SubtitleFormat) -> str:
    def stamp(time_s: float) -> str:
        seconds, ms = divmod(round(1000 * time_s), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{',' if kind == 'srt' else '.'}{ms:03}"

    def escaped(text: str) -> str:
        return _SUBRIP_SYNTAX.sub("\\g<0>\u2060", text) if kind == "srt" else html.escape(text, quote=False)

    cues = (
        f"{number}\n{stamp(line.start_s)} --> {stamp(max(line.end_s, line.start_s + 0.001))}\n{escaped(line.text)}\n\n"
        for number, line in enumerate(lines, 1)
    )
    return ("WEBVTT\n\n" if kind == "vtt" else "") + "".join(cues)
