"""What a file holds, and whether all of it is there."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import xxhash
from av import VideoFrame
from av.container import InputContainer
from av.stream import Stream

from reelseek import places
from reelseek.errors import InputError
from reelseek.media.container import (
    Packet,
    decode,
    may_jump,
    open_media,
    packets,
    picture_stream,
    sound_stream,
    start_s,
)
from reelseek.media.pictures import displayed_size, orientation
from reelseek.text import tidy
from reelseek.types import Media, Part, StreamDigest

_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_LONGEST_DAYS = 30


@dataclass(frozen=True)
class Scan:
    """What one pass over a file's packets finds."""

    media: Media
    streams: dict[Part, StreamDigest]
    key_frames_s: list[float]
    frame_count: int
    can_seek: bool


@dataclass
class _Tally:
    """One stream's packets so far. Times are in the stream's own ticks."""

    stream: Stream
    data: xxhash.xxh3_128 = field(default_factory=xxhash.xxh3_128)
    count: int = 0
    start: float = math.inf
    end: float = -math.inf
    key_frames: list[int] = field(default_factory=list)

    def add(self, packet: Packet, *, is_picture: bool) -> None:
        self.data.update(memoryview(packet))
        begins = packet.dts if packet.pts is None else packet.pts
        if begins is None or packet.is_discard:
            return
        self.count += 1
        self.start = min(self.start, begins)
        self.end = max(self.end, begins + (packet.duration or 0))
        if is_picture and packet.is_keyframe:
            self.key_frames.append(begins)

    def time_s(self, ticks: float, origin_s: float) -> float:
        return round(ticks * float(self.stream.time_base or 0) - origin_s, 3)

    def digest(self, origin_s: float, form: object) -> StreamDigest:
        start_s, end_s = self.time_s(self.start, origin_s), self.time_s(self.end, origin_s)
        return {"data": self.data.hexdigest(), "form": ascii(form), "start_s": start_s, "end_s": end_s}


def probe(path: Path) -> Media:
    return scan(path).media


def scan(path: Path) -> Scan:
    """Read every packet, since headers lie about duration."""
    size = places.status(path)[0]
    if not size:
        raise InputError("the file is empty.")
    with open_media(path) as container:
        if _promised_size(path, container) > size:
            raise InputError(
                "the file ends before its index does. If it is still being copied, index it again afterwards."
            )
        picture, sound = picture_stream(container), sound_stream(container)
        if picture and picture.codec_context is None:
            raise InputError("its picture is in a codec that FFmpeg cannot decode.")
        tallies, frame = _read_packets(container, picture, sound)
        seen = tallies.get(picture.index) if picture else None
        heard = tallies.get(sound.index) if sound else None
        if not (seen or heard):
            raise InputError("it holds neither picture nor sound.")
        if seen and not frame:
            raise InputError("none of its pictures can be decoded.")

        origin_s = start_s(container)
        width, height = displayed_size(frame, picture.sample_aspect_ratio) if picture and frame else (None, None)
        streams: dict[Part, StreamDigest] = {}
        if seen and frame:
            streams["picture"] = seen.digest(origin_s, (width, height, orientation(frame)))
        if heard:
            streams["sound"] = heard.digest(origin_s, ())
        duration_s = _believable(max(stream["end_s"] for stream in streams.values()))
        if subtitles := [tally for tally in tallies.values() if tally.stream.type == "subtitle"]:
            labels = [(tally.data.hexdigest(), tally.stream.language) for tally in subtitles]
            streams["subtitles"] = subtitles[0].digest(origin_s, labels)

        # Ogg keeps its tags on the stream.
        tags = (sound.metadata if sound and container.format.name == "ogg" else {}) | container.metadata
        tidied = {tidy(key).lower(): tidy(value) for key, value in tags.items()}
        media = Media(duration_s, width, height, heard is not None, tidied)
        key_frames_s = sorted(max(seen.time_s(ticks, origin_s), 0) for ticks in seen.key_frames) if seen else []
        return Scan(media, streams, key_frames_s, seen.count if seen else 0, can_seek=not may_jump(container))


def _read_packets(
    container: InputContainer, picture: Stream | None, sound: Stream | None
) -> tuple[dict[int, _Tally], VideoFrame | None]:
    """A tally of each stream that has any timed packet, and the first frame."""
    played = [stream for stream in (picture, sound) if stream]
    streams = [*played, *container.streams.subtitles]
    tallies = {stream.index: _Tally(stream) for stream in streams}
    frames: list[VideoFrame] = []
    for packet in packets(container, streams) if played else ():
        is_picture = picture is not None and packet.stream_index == picture.index
        tallies[packet.stream_index].add(packet, is_picture=is_picture)
        if picture and is_picture and not frames:
            frames = decode(picture, packet)
    if picture and not frames:
        frames = decode(picture, None)
    return {index: tally for index, tally in tallies.items() if tally.count}, next(iter(frames), None)


def _believable(duration_s: float) -> float:
    if (days := duration_s / 86_400) > _LONGEST_DAYS:
        raise InputError(f"its timestamps span {days:,.0f} days; the most is {_LONGEST_DAYS}. They may be damaged.")
    return max(duration_s, 0.04)


def _promised_size(path: Path, container: InputContainer) -> int:
    """The least size that the file's own header allows; 0 for formats that are written as a stream."""
    name = container.format.name
    if name.startswith("mov"):
        lasts = [stream.index_entries[-1] for stream in container.streams if len(stream.index_entries)]
        return max((entry.pos + entry.size for entry in lasts), default=0)
    with path.open("rb") as file:
        head = file.read(128)
    if name == "avi" or (name == "wav" and head.startswith(b"RIFF")):
        length = int.from_bytes(head[4:8], "little")
        return length if length < 0x7FFF0000 else 0  # recorders that cannot seek back write a huge number
    if name.startswith("matroska") and (field := head.partition(_MATROSKA_SEGMENT)[2]):
        width = 9 - field[0].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(field[:width]) & unknown
        return 0 if length == unknown else length
    return 0
