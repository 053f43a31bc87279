"""Voice detection, with the Silero model that faster-whisper ships."""

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from numpy.typing import NDArray

from reelseek_inference.arrays import Floats

_OPTIONS = VadOptions(
    min_speech_duration_ms=120, max_speech_duration_s=29, min_silence_duration_ms=300, speech_pad_ms=300
)


def find_speech(audio: Floats) -> NDArray[np.int64]:
    """The first and last-plus-one sample of each stretch of speech in 16 kHz audio. None is over 30 s long."""
    found = get_speech_timestamps(audio, _OPTIONS)
    return np.array([(stretch["start"], stretch["end"]) for stretch in found], np.int64).reshape(-1, 2)
