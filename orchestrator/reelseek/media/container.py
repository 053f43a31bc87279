"""Opening a media file safely, and reading its packets on the player's clock."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from reelseek.errors import InputError
from reelseek.places import is_remote, opened

# Only formats that hold their own data. A playlist named .mp4 would have FFmpeg open other files, or URLs.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dts,dv,eac3,flac,flv,gif,ivf,matroska,mov,mp3,mpeg,mpegts,mpegvideo,mxf,"
    "nut,ogg,rm,w64,wav,wtv,wv,yuv4mpegpipe"
)
_MOST_PIXELS = 140_000_000  # 16K
_JUMP_S = 10
_BAD_READS = 50
_LONGEST_GROUP = 600

type Packet = av.Packet[Any]


@contextlib.contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    """Open `path`. Whatever FFmpeg or the system raises inside the block becomes an InputError."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        with (
            opened(path) if is_remote(path) else contextlib.nullcontext(f"file:{path}") as file,
            av.open(file, "r", container_options=options) as container,
        ):
            yield container
    except (av.InvalidDataError, av.error.ArgumentError, av.EOFError) as error:
        raise InputError(
            "it is damaged, incomplete or not a video. If it is still being copied, index it again afterwards."
        ) from error
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from error


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    """The moving picture; cover art is not one."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    best = container.streams.best("video")
    stream = next((stream for stream in streams if stream is best), streams[0] if streams else None)
    if stream and (decoder := stream.codec_context):
        if decoder.width * decoder.height > _MOST_PIXELS:
            raise InputError(f"its frames are {decoder.width}x{decoder.height}; the most is {_MOST_PIXELS:,} pixels.")
        decoder.options = {"max_pixels": str(_MOST_PIXELS)}  # for frames that grow midway
    return stream


def sound_stream(container: InputContainer) -> av.AudioStream | None:
    """The track that a player would choose, among those that can be decoded."""
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def start_s(container: InputContainer) -> float:
    """The timestamp that a player shows as 0:00."""
    return (container.start_time or 0) / av.time_base


def seek(container: InputContainer, time_s: float) -> None:
    """To a key frame before `time_s`. A file whose clock may jump, or that has no index, is read from its start."""
    if time_s > 0 and not may_jump(container):
        with contextlib.suppress(av.FFmpegError):
            container.seek(int((time_s + start_s(container)) * av.time_base))


def packets(container: InputContainer, streams: Sequence[Stream]) -> Iterator[Packet]:
    """The packets of `streams`. Where a broadcast's clock jumps, their timestamps are made to run on."""
    is_broadcast = may_jump(container)
    shifts: dict[int, int] = {}
    expected: dict[int, int] = {}
    subtitles = {stream.index for stream in container.streams.subtitles}
    for packet in _demux(container, streams):
        if is_broadcast and packet.dts is not None and packet.stream_index not in subtitles:
            index = packet.stream_index
            jump = packet.dts - expected.get(index, packet.dts)
            if not -0.5 < jump * packet.time_base < _JUMP_S:
                shifts[index] = shifts.get(index, 0) - jump
            expected[index] = packet.dts + (packet.duration or 0)
            packet.dts += shifts.get(index, 0)
            if packet.pts is not None:
                packet.pts += shifts.get(index, 0)
        yield packet


def groups(coded: Iterable[Packet]) -> Iterator[tuple[list[Packet], Packet | None]]:
    """Runs of packets up to the next key frame, each with the packet that follows it. A long run comes in parts."""
    group: list[Packet] = []
    for packet in coded:
        if group and (packet.is_keyframe or len(group) == _LONGEST_GROUP):
            yield group, packet
            group = []
        group.append(packet)
    if group:
        yield group, None


def decode(stream: Stream, packet: Packet | None) -> list[Any]:
    """The packet's frames, or none if it is damaged. None drains the decoder."""
    try:
        return list(stream.codec_context.decode(packet)) if stream.codec_context else []
    except av.FFmpegError:
        return []


def may_jump(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def _demux(container: InputContainer, streams: Sequence[Stream]) -> Iterator[Packet]:
    for tries_left in reversed(range(_BAD_READS)):
        try:
            yield from (packet for packet in container.demux(*streams) if packet.size)
            return
        except av.InvalidDataError:
            if not tries_left:
                raise
