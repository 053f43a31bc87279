"""What is heard besides speech: windows of sound, embedded."""

import itertools
from collections.abc import Iterator

import numpy as np

from reelseek.channels.protocol import NO_SETTINGS, Reached, Source
from reelseek.channels.segments import segments
from reelseek.engine.protocol import Engine
from reelseek.media.audio import levelled, sound
from reelseek.types import AUDIO_RATE, Encoder, Floats, Media, Medium, Part, Segment

_WINDOW_S = 5
_BLOCK_S = 120
_SHORTEST_S = 0.25
_SILENT = 0.003  # -50 dB
_SPOKEN = 0.5


class Sound:
    name = "sound"
    medium: Medium = "sound"
    recipe = "sound-1"
    settings = NO_SETTINGS
    reads: frozenset[Part] = frozenset({"sound"})

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def applies(self, media: Media) -> bool:
        return media.has_audio

    def embed(self, source: Source, encoder: Encoder, captions: Floats, reached: Reached) -> Iterator[Segment]:
        rate = encoder.audio_rate
        for start_s, block in sound(source.paths[0], block_s=_BLOCK_S, rate=rate):
            reached(start_s)
            if len(block) < _SHORTEST_S * rate:
                continue
            count = max(round(len(block) / (_WINDOW_S * rate)), 1)
            windows = block[: len(block) - len(block) % count].reshape(count, -1)
            edges_s = start_s + np.linspace(0, len(block) / rate, count + 1)
            worth = self._worth_hearing(windows, rate)
            for wanted, numbers in itertools.groupby(range(count), worth.__getitem__):
                if wanted:
                    run = list(numbers)
                    vectors = self._engine.embed_sounds(encoder.model, windows[run])
                    yield from segments(vectors, edges_s[run[0] : run[-1] + 2], captions)

    def _worth_hearing(self, windows: Floats, rate: int) -> list[bool]:
        """Not silence; and not speech, in which every talk would match "a man speaks"."""
        step, audio = rate // AUDIO_RATE, windows.ravel()
        slower = audio[: len(audio) - len(audio) % step].reshape(-1, step).mean(1)
        spoken = np.zeros(len(slower), np.bool_)
        for first, last in self._engine.find_speech(levelled(slower)).tolist():
            spoken[first:last] = True
        parts = zip(windows, np.array_split(spoken, len(windows)), strict=True)
        return [bool(np.abs(window).max() > _SILENT and part.mean() < _SPOKEN) for window, part in parts]
