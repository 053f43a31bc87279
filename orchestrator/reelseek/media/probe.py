"""What a file holds, and whether all of it is there."""

from pathlib import Path

from av import VideoFrame
from av.container import InputContainer

from reelseek import places
from reelseek.errors import InputError
from reelseek.media.container import decode, open_media, packets, picture_stream, sound_stream, start_s
from reelseek.media.pictures import displayed_size
from reelseek.text import tidy
from reelseek.types import Media

_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def probe(path: Path) -> Media:
    """Read every packet's timestamp, since headers lie about duration."""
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
        streams = [stream for stream in (picture, sound) if stream]
        if not streams:
            raise InputError("it holds neither picture nor sound.")

        ends: dict[int, int] = {}
        first: list[VideoFrame] = []
        for packet in packets(container, streams):
            if (begins := packet.dts if packet.pts is None else packet.pts) is not None and not packet.is_discard:
                ends[packet.stream_index] = max(ends.get(packet.stream_index, begins), begins + (packet.duration or 0))
            if picture and not first and packet.stream_index == picture.index:
                first = decode(picture, packet)
        if picture and picture.index in ends and not (first := first or decode(picture, None)):
            raise InputError("none of its pictures can be decoded.")
        if not ends:
            raise InputError("it holds neither picture nor sound.")

        end_s = max(float(ends[s.index] * (s.time_base or 0)) for s in streams if s.index in ends)
        width, height = displayed_size(first[0], picture.sample_aspect_ratio) if picture and first else (None, None)
        # Ogg keeps its tags on the stream.
        tags = (sound.metadata if sound and container.format.name == "ogg" else {}) | container.metadata
        return Media(
            duration_s=max(round(end_s - start_s(container), 3), 0.04),
            width=width,
            height=height,
            has_audio=sound is not None and sound.index in ends,
            tags={tidy(key).lower(): tidy(value) for key, value in tags.items()},
        )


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
