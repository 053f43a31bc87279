"""CLAP: texts and sounds in one space."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reelseek_inference.arrays import Floats
from reelseek_inference.graph import Graph
from reelseek_inference.sentences import SentenceEncoder

RATE = 48_000
SAMPLES = 10 * RATE
FFT, HOP = 1024, 480
# A window of 5 s fits twice or once, with very different vectors. A decoder's padding must not decide which.
_SLACK = RATE // 20
_HANN = np.hanning(FFT + 1)[:-1].astype(np.float32)


class Clap(SentenceEncoder):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._filters = np.load(folder / "mel.npy")

    @cached_property
    def _audio(self) -> Graph:
        return Graph(self._folder / "audio.xml", bulk=True)

    def embed_sounds(self, sounds: Floats) -> Floats:
        """`sounds` is (count, samples): at most 10 s each, at 48 kHz."""
        return self._audio.run_rows(np.stack([self._mel(sound) for sound in sounds]))

    def _mel(self, sound: Floats) -> Floats:
        repeated = np.tile(sound, max(SAMPLES // (len(sound) + _SLACK), 1))  # as in training
        padded = np.pad(np.pad(repeated, (0, SAMPLES - len(repeated))), FFT // 2, "reflect")
        power = np.square(np.abs(np.fft.rfft(sliding_window_view(padded, FFT)[::HOP] * _HANN))).astype(np.float32)
        # einsum, since BLAS would wake threads that then spin against the encoder's.
        decibels: Floats = 10 * np.log10(np.einsum("tf,fm->tm", power, self._filters).clip(1e-10))
        return decibels
