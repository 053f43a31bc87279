"""A catalogued video's file, and what is made from it on demand. It is decoded only in other processes."""

import math
import os
import uuid
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reelseek.errors import InputError, NotFoundError, UsageError
from reelseek.isolation import PATIENCE_S, isolated, spare_worker
from reelseek.media import clips, excerpts
from reelseek.text import clock
from reelseek.types import Media, Span

LARGEST_FRAME = 4096


@dataclass(frozen=True)
class Original:
    video_id: str
    path: Path
    size: int
    mtime_ns: int
    media: Media

    @property
    def version(self) -> str:
        """Changes when the file does, which the video's id does not."""
        return f"{self.video_id}-{self.size:x}-{self.mtime_ns:x}"

    def frame(self, time_s: float, side: int) -> bytes:
        if not self.media.width:
            raise NotFoundError("it has sound only, and no picture.")
        if not 16 <= side <= LARGEST_FRAME:
            raise UsageError(f"side is {side}; it must be from 16 to {LARGEST_FRAME}.")
        if not 0 <= time_s < math.inf:
            raise UsageError(f"the time is {time_s}; it must be 0 or more.")
        time_s = min(time_s, self.media.duration_s)
        if not (found := isolated(excerpts.jpegs, self.path, [time_s], side)):
            raise InputError("its picture cannot be decoded there.")
        return found[time_s]

    def browsers_play(self) -> bool:
        return isolated(clips.browsers_play, self.path, self.media)

    def span(self, start_s: float, end_s: float) -> Span:
        """Cut off at the video's end."""
        if not 0 <= start_s < self.media.duration_s:
            raise UsageError(f"the start is {start_s:g} s, but the video runs from 0 to {self.media.duration_s:g} s.")
        if not end_s > start_s:
            raise UsageError(f"the end, {end_s:g} s, must come after the start, {start_s:g} s.")
        return Span(start_s, max(min(end_s, self.media.duration_s), start_s + 0.04))

    def clip_name(self, span: Span) -> str:
        times = "-".join(clock(time_s).replace(":", ".") for time_s in (span.start_s, span.end_s))
        stem = os.fsencode(self.path.stem)[:200].decode(errors="ignore")
        return f"{stem} {times}.{'mp4' if self.media.width else 'm4a'}"

    def clip(self, span: Span, target: Path, reached: Callable[[float], None]) -> None:
        """`target` appears whole, or not at all."""
        draft = target.absolute().with_name(f".{uuid.uuid4().hex}.part")
        try:
            with spare_worker() as worker:
                worker.call(partial(clips.write_clip, self.path, self.media, span, draft), PATIENCE_S, reached)
            draft.replace(target)
        except OSError as error:
            raise InputError(f"the clip cannot be written: {error.strerror}.") from error
        finally:
            if os.path.lexists(draft):
                draft.unlink()

    def stream(self, span: Span) -> Generator[bytes]:
        """Converted no faster than it is read."""
        with spare_worker() as worker:
            yield from worker.told(partial(clips.write_stream, self.path, self.media, span), PATIENCE_S)
