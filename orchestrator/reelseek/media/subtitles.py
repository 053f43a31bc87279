"""Subtitle tracks, from a file beside the video or from inside it."""

import copy
import html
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
from reelseek.media.container import decode, open_media, packets, start_s
from reelseek.media.textfiles import read_text
from reelseek.text import language_code, tidy
from reelseek.types import Line

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")

_PARTIAL = re.compile(r"\b(forced|signs?|songs?|commentary)\b", re.IGNORECASE)
_DRAWING = re.compile(rb"\\p[1-9]")
_MARKUP = re.compile(r"</?(?:[bicuv]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[\d:.]{8,}>", re.IGNORECASE)
_TIMING = re.compile(r"^.*\d\s*-+>\s*\d.*$", re.MULTILINE)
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
    if not text:
        return []
    # FFmpeg's SubRip reader finds a cue by its timing line wherever it stands, in WebVTT too; its WebVTT
    # reader stops for good, and without an error, at the first block that it does not expect.
    kind = "ass" if re.search(r"^\s*Dialogue:\s*(Marked=)?\d+,", text, re.MULTILINE) else "srt"
    prepared = _as_subrip(text, path) if kind == "srt" else text + "\n"
    try:
        with av.open(io.BytesIO(prepared.encode()), "r", format=kind) as container:
            (lines,) = _tracks(container, 0.0)
    except av.FFmpegError as error:
        raise InputError(f"{path.name} cannot be read as subtitles: {error.strerror}.") from error
    if not lines and not text.startswith(("WEBVTT", "[Script Info]")) and not _TIMING.search(text):
        raise InputError(f"{path.name} holds no timed subtitles. Correct or remove it.")
    return lines


def _as_subrip(text: str, path: Path) -> str:
    """Rewrite each timing line in SubRip's strict form, and drop WebVTT's comments and cue names."""
    clock = r"(?:(\d+):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"

    def strict(timing: re.Match[str]) -> str:
        if not (found := re.match(rf"\s*{clock}\s*-+>\s*{clock}(?:\s|$)", timing[0])):
            if ":" not in timing[0]:
                return timing[0]
            raise InputError(f"{path.name} has a time that cannot be read: {timing[0].strip()!r}.")
        ends = (found.groups("0")[:4], found.groups("0")[4:])
        return " --> ".join(f"{h:0>2}:{m:0>2}:{s:0>2},{fraction:0<3}" for h, m, s, fraction in ends)

    if text.startswith("WEBVTT"):
        text = re.sub(r"(?<=\n\n)(?:NOTE\b.*(?:\n(?!.*-->).+)*|(?!.*-->).+\n(?=.*-->))", "", text)
    return "\n".join(line.strip() for line in _TIMING.sub(strict, text).split("\n")) + "\n\n"


def _tracks(container: InputContainer, origin_s: float) -> list[list[Line]]:
    cues: dict[int, list[Line]] = {stream.index: [] for stream in container.streams.subtitles}
    for packet in packets(container, container.streams.subtitles) if cues else ():
        if packet.pts is None:
            continue
        stream = container.streams[packet.stream_index]
        if stream.codec_context is None:  # WebVTT as mkvmerge stores it: FFmpeg names no codec, but it is text
            text = bytes(packet).decode(errors="replace") if container.format.name.startswith("matroska") else ""
        else:
            events = (event for event in decode(stream, packet) if isinstance(event, AssSubtitle))
            text = b"\n".join(e.dialogue for e in events if not _DRAWING.search(e.ass)).decode(errors="replace")
        begins_s = max(float(packet.pts * packet.time_base) - origin_s, 0.0)
        ends_s = begins_s + max(float((packet.duration or 0) * packet.time_base), 0.01)
        cues[packet.stream_index].append(Line(round(begins_s, 3), round(ends_s, 3), text))
    return [list(_unrolled(sorted(track, key=lambda cue: cue.start_s))) for track in cues.values()]


def _unrolled(cues: Iterable[Line]) -> Iterator[Line]:
    """Each row once. Live and automatic captions show a row again as it scrolls up."""
    shown: list[str] = []
    shown_until_s = -1.0
    for cue in cues:
        rows = [row for raw in cue.text.splitlines() if (row := tidy(html.unescape(_MARKUP.sub("", raw))))]
        rolls = cue.start_s <= shown_until_s + 0.05
        repeated = max(n for n in range(len(rows) + 1) if n == 0 or (rolls and rows[:n] == shown[-n:]))
        if rows[repeated:]:
            yield copy.replace(cue, text=" ".join(rows[repeated:]))
        shown, shown_until_s = rows, cue.end_s
