"""The grid's pieces in batches: as small files for an engine that decodes, or decoded here."""

import io
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from reelseek.errors import InputError
from reelseek.media.container import Packet, decode, open_media, packets, picture_stream, start_s
from reelseek.media.grid import Piece, pieces
from reelseek.media.looks import Look
from reelseek.media.pictures import frame_picture, orientation
from reelseek.types import Coded, Media, Pixels

_FRAMES = 56
_BYTES = 96 << 20
_TICK = Fraction(1, 30)
_REORDERING = 32
# Red's and blue's shares of luma, by FFmpeg's number for the colour space: BT.709, unstated, two of BT.601, BT.2020.
_LUMA = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}


def on_grid(
    path: Path, media: Media, size: tuple[int, int], interval_s: float, *, exact: bool, codecs: Collection[str]
) -> Iterator[tuple[Pixels | Coded, list[float]]]:
    """Batches of frames with their times, still coded if they are in one of `codecs`."""
    with open_media(path) as container:
        if (stream := picture_stream(container)) is None:
            return
        chunker, coded_frames = Chunker(stream, size, codecs), packets(container, [stream])
        timing = {"origin_s": start_s(container), "duration_s": media.duration_s, "interval_s": interval_s}
        for batch in batches(pieces(coded_frames, **timing, exact=exact)):
            if coded := chunker.coded(batch):
                yield coded, [time_s for piece in batch for time_s in piece.wanted.values()]
            elif looks := list(chunker.decoded(batch)):
                yield np.stack([look.pixels for look in looks]), [look.time_s for look in looks]


def even_frames(path: Path, media: Media, size: tuple[int, int], count: int) -> tuple[Pixels, list[float]]:
    """The middle frames of `count` equal parts, or all that there are, with their times."""
    if not (parts := list(on_grid(path, media, size, media.duration_s / count, exact=True, codecs=()))):
        raise InputError("none of its pictures can be decoded.")
    frames = np.concatenate([cast(Pixels, pixels) for pixels, _ in parts])
    return frames[:count], [time_s for _, times_s in parts for time_s in times_s][:count]


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    frames = size = 0
    for piece in pieces:
        batch.append(piece)
        frames, size = frames + len(piece.wanted), size + sum(packet.size for packet in piece.packets)
        if frames >= _FRAMES or size >= _BYTES:
            yield batch
            batch, frames, size = [], 0, 0
    if batch:
        yield batch


class Chunker:
    """Turns one stream's batches, in order, into pictures of `size` as displayed."""

    def __init__(self, stream: av.VideoStream, size: tuple[int, int], codecs: Collection[str]) -> None:
        """`codecs` are those that the engine decodes."""
        self._stream, self._size, self._scaler = stream, size, VideoReformatter()
        self._offered = stream.codec_context.codec.canonical_name in codecs
        self._first: av.VideoFrame | None = None
        self._serials = itertools.count()
        self._awaited: dict[int | None, float] = {}
        stream.codec_context.thread_type = "SLICE" if self._offered else "AUTO"

    def coded(self, batch: Sequence[Piece]) -> Coded | None:
        """None for what a GPU's decoder would refuse or misread."""
        if not self._offered or not all(piece.stands_alone for piece in batch):
            return None
        # Only a decoded frame tells its rotation.
        first = self._first = self._first or next(iter(self._frames(batch[0].packets[:1], drain=True)), None)
        if not first or first.format.name not in ("yuv420p", "yuvj420p") or first.colorspace not in _LUMA:
            return None
        if first.interlaced_frame or first.width % 2 or first.height % 2:
            return None
        try:
            chunks, wanted = zip(*map(self._muxed, batch), strict=True)
        except av.FFmpegError, ValueError:
            return None
        return Coded(chunks, wanted, self._size, orientation(first), _LUMA[first.colorspace])

    def decoded(self, batch: Sequence[Piece]) -> Iterator[Look]:
        """A frame that is damaged beyond decoding is left out."""
        for piece in batch:
            copies = [_stamped(packet, next(self._serials), None) for packet in piece.packets]
            self._awaited |= {copies[place].pts: time_s for place, time_s in piece.wanted.items()}
            for frame in self._frames(copies, drain=piece.ends):
                if (time_s := self._awaited.pop(frame.pts, None)) is not None:
                    yield Look(time_s, frame_picture(frame, self._size, self._scaler))

    def _frames(self, packets: Sequence[Packet], *, drain: bool) -> Iterator[av.VideoFrame]:
        for packet in packets:
            yield from decode(self._stream, packet)
        if drain:
            last = decode(self._stream, None)
            self._stream.codec_context.flush_buffers()
            yield from last

    def _muxed(self, piece: Piece) -> tuple[bytes, list[int]]:
        """An MP4 file, and the wanted frames' numbers in it. Its rate is constant: DALI can hang on one that varies."""
        order = sorted(range(len(piece.packets)), key=lambda place: piece.packets[place].pts or 0)
        numbers = {place: number for number, place in enumerate(order)}
        with io.BytesIO() as file:
            with av.open(file, "w", "mp4") as output:
                stream = output.add_stream_from_template(self._stream, opaque=True)
                for place, packet in enumerate(piece.packets):
                    copy = _stamped(packet, numbers[place], place - _REORDERING)
                    copy.stream = stream
                    output.mux_one(copy)
            return file.getvalue(), [numbers[place] for place in piece.wanted]


def _stamped(packet: Packet, pts: int, dts: int | None) -> Packet:
    """The same data at another time, and no longer marked to be discarded."""
    copy = av.Packet(packet)
    copy.pts, copy.dts, copy.duration, copy.time_base, copy.is_keyframe = pts, dts, 1, _TICK, packet.is_keyframe
    return copy
