"""Voice detection, with the Silero model that faster-whisper ships."""

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.typing import NDArray

from reelseek_inference.arrays import RATE, WINDOW, Floats

# Slow to start, so that music stays out, and slower to stop: on a poor line the detector's belief sags mid-sentence.
_OPTIONS = VadOptions(
    threshold=0.5,
    neg_threshold=0.15,
    min_speech_duration_ms=120,
    max_speech_duration_s=29.9,
    min_silence_duration_ms=2000,
    speech_pad_ms=700,
)


def find_speech(audio: Floats) -> NDArray[np.int64]:
    """The first and last-plus-one sample of each stretch of speech in 16 kHz audio. None is over 30 s long."""
    found = get_speech_timestamps(audio, _OPTIONS)
    stretches = np.array([(stretch["start"], stretch["end"]) for stretch in found], np.int64).reshape(-1, 2)
    # A short gap between two stretches is as often missed speech as silence, and costs little to keep.
    starts, ends, before = stretches[1:, 0], stretches[1:, 1], stretches[:-1, 1]
    stretches[1:, 0] = np.where(starts - before < 2 * RATE, np.maximum(before, ends - WINDOW), starts)
    return stretches
