"""What an engine may add for video: decoding it, dropping its repeats, and embedding it in windows."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from reelseek.types import Coded, Floats, Ints, Pixels


@runtime_checkable
class FootageEngine(Protocol):
    def decodes(self, model: str) -> Sequence[str]:
        """The codecs that it decodes next to `model`, by FFmpeg's names."""

    def embed_footage(
        self, model: str, frames: Pixels | Coded, times_s: Sequence[float], window: int
    ) -> tuple[Ints, Floats]:
        """The first frame that each vector stands for, and the vectors. What it cannot decode is an InputError.

        A `window` of 0 makes one vector of every frame, repeats too.
        """
