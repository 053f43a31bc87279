"""Subtitle tracks, from a file beside the video or from inside it."""

import copy
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from reelseek.errors import InputError
from reelseek.media.container import Packet, decode, open_media, packets, start_s
from reelseek.media.cues import parse_cues, without_markup
from reelseek.media.textfiles import read_text
from reelseek.text import language_code, tidy
from reelseek.types import Line

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")

_PARTIAL = re.compile(r"\b(forced|signs?|songs?|commentary)\b", re.IGNORECASE)
_DRAWING = re.compile(rb"\{[^{}]*\\p[1-9]")
_ASS_BLOCK = re.compile(r"(?<!\\)\{[^{}]*\}")
_ASS_ESCAPED = {"\\N": "\n", "\\n": " ", "\\h": " ", "\\{": "{", "\\}": "}", "\u2060": ""}
_ASS_ESCAPE = re.compile("|".join(map(re.escape, _ASS_ESCAPED)))
_PLAIN_CODECS = ("subrip", "srt", "text", "webvtt")
_SHORTEST_S = 0.01
_FLAGS = ("sdh", "cc", "sub", "raw", "old", "new")


@dataclass(frozen=True)
class Track:
    lines: list[Line]
    language: str | None
    partial: bool
    """Labelled as something other than the dialogue: forced, signs, songs or commentary."""


def sidecar_track(path: Path, labels: Iterable[str]) -> Track:
    """`labels` are the parts of the file's name between the video's and the suffix: talk.en.forced.srt has two."""
    labels = list(labels)
    codes = (language_code(label.partition("-")[0]) for label in labels if label not in _FLAGS)
    return Track(_read_lines(path), next(filter(None, codes), None), bool(_PARTIAL.search(" ".join(labels))))


def embedded_tracks(path: Path) -> list[Track]:
    """The text tracks; those drawn as pictures give no lines."""
    with open_media(path) as container:
        return [
            Track(
                lines,
                language_code(stream.language),
                bool(stream.disposition & Disposition.forced or _PARTIAL.search(stream.metadata.get("title", ""))),
            )
            for stream, lines in zip(container.streams.subtitles, _tracks(container, start_s(container)), strict=True)
            if lines
        ]


def _read_lines(path: Path) -> list[Line]:
    text = read_text(path).strip()
    if re.search(r"^[ \t]*Dialogue:\s*(Marked=)?\d+,", text, re.MULTILINE):
        return _read_ass(text, path)
    cues = parse_cues(text, path.name)
    if text and not cues and not text.startswith(("WEBVTT", "[Script Info]")):
        raise InputError(f"{path.name} holds no timed subtitles. Correct or remove it.")
    return _lines(
        Line(cue.start_s, max(cue.end_s, cue.start_s + _SHORTEST_S), without_markup(cue.text)) for cue in cues
    )


def _read_ass(text: str, path: Path) -> list[Line]:
    try:
        with av.open(io.BytesIO(f"{text}\n".encode()), "r", format="ass") as container:
            (lines,) = _tracks(container, 0.0)
    except av.FFmpegError as error:
        raise InputError(f"{path.name} cannot be read as subtitles: {error.strerror}.") from error
    return lines


def _tracks(container: InputContainer, origin_s: float) -> list[list[Line]]:
    cues: dict[int, list[Line]] = {stream.index: [] for stream in container.streams.subtitles}
    for packet in packets(container, container.streams.subtitles) if cues else ():
        if packet.pts is not None:
            begins_s = max(float(packet.pts * packet.time_base) - origin_s, 0.0)
            ends_s = begins_s + max(float((packet.duration or 0) * packet.time_base), _SHORTEST_S)
            cues[packet.stream_index].append(Line(round(begins_s, 3), round(ends_s, 3), _words(container, packet)))
    return list(map(_lines, cues.values()))


def _words(container: InputContainer, packet: Packet) -> str:
    """Plain text is taken from the packet as it is, since FFmpeg would turn it into ASS and lose some on the way."""
    stream = container.streams[packet.stream_index]
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
    data = bytes(packet)
    if codec == "mov_text":
        return without_markup(data[2 : 2 + int.from_bytes(data[:2])].decode(errors="replace"))
    # WebVTT as mkvmerge stores it has no codec in FFmpeg, but it is text.
    if codec in _PLAIN_CODECS or (codec is None and container.format.name.startswith("matroska")):
        return without_markup(data.decode(errors="replace"))
    events = (event for event in decode(stream, packet) if isinstance(event, AssSubtitle))
    spoken = (event.ass.decode(errors="replace") for event in events if not _DRAWING.search(event.ass))
    return "\n".join(map(_ass_words, spoken))


def _ass_words(event: str) -> str:
    """In ASS, braces hold overrides and comments unless a backslash escapes them. Eight fields come before the text."""
    text = _ASS_BLOCK.sub("", event.split(",", 8)[-1])
    return without_markup(_ASS_ESCAPE.sub(lambda escape: _ASS_ESCAPED[escape[0]], text))


def _lines(cues: Iterable[Line]) -> list[Line]:
    return list(_unrolled(sorted(cues, key=lambda cue: cue.start_s)))


def _unrolled(cues: Iterable[Line]) -> Iterator[Line]:
    """Each row once. Live and automatic captions show a row again as it scrolls up."""
    shown: list[str] = []
    shown_until_s = -1.0
    for cue in cues:
        rows = [row for raw in cue.text.splitlines() if (row := tidy(raw))]
        rolls = cue.start_s <= shown_until_s + 0.05
        repeated = max(n for n in range(len(rows) + 1) if n == 0 or (rolls and rows[:n] == shown[-n:]))
        if rows[repeated:]:
            yield copy.replace(cue, text=" ".join(rows[repeated:]))
        shown, shown_until_s = rows, cue.end_s
