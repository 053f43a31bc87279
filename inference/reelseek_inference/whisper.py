"""Whisper from faster-whisper's parts. On a CPU its encoder runs on OpenVINO, and feeds CTranslate2's decoder."""

import ctypes
import itertools
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_compression_ratio, get_suppressed_tokens

from reelseek_inference.arrays import RATE, WINDOW, Floats
from reelseek_inference.runtimes import cublas, has_gpu

_TICK_S = 0.02
_SURE_OF_LANGUAGE = 0.9
_LEFTOVER_S = 2.0
_BEAMS = 5
_DECODERS = 2  # two with half of the cores each get a fifth more done than one with all of them

type Line = tuple[float, float, str]


@dataclass(frozen=True)
class Heard:
    language: str
    lines: list[Line]
    """Start and end in seconds from the start of the window, and the words."""


class Whisper:
    def __init__(self, folder: Path) -> None:
        self._load(folder)
        self._vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._mel = FeatureExtractor(json.loads((folder / "preprocessor_config.json").read_bytes())["feature_size"])
        self._tokenizer = self._tokenizer_for("en", "transcribe")
        self._suppressed = list(get_suppressed_tokens(self._tokenizer, (-1,)))

    def transcribe(
        self, windows: Sequence[Floats], language: str | None = None, translate: bool = False
    ) -> list[Heard]:
        """Transcribe windows of at most 30 s of speech from one recording.

        A window is taken to be in `language`, or else in the batch's likeliest, unless it is plainly in another.
        """
        task = "translate" if translate else "transcribe"
        encoded = self.encode(windows)
        languages = self._languages(encoded, windows, language)
        heard = []
        decoded = self._decode(encoded, windows, languages, task)
        for window, spoken, lines in zip(windows, languages, decoded, strict=True):
            # Whisper may stop short of the end, expecting to be shown the rest again.
            while lines and len(rest := window[int(lines[-1][1] * RATE) :]) > _LEFTOVER_S * RATE:
                offset_s = lines[-1][1]
                (more,) = self._decode(self.encode([rest]), [rest], [spoken], task)
                if not more:
                    break
                lines += [(offset_s + start_s, offset_s + end_s, text) for start_s, end_s, text in more]
            heard.append(Heard(spoken, lines))
        return heard

    def encode(self, windows: Sequence[Floats]) -> Floats:
        padded = (np.pad(window, (0, WINDOW - len(window))) for window in windows)
        return self._encode(np.stack([self._mel(window, padding=0) for window in padded]))

    def _load(self, folder: Path) -> None:
        from reelseek_inference.graph import Graph

        # Int8 activations would save a tenth of the time, and add half a point to the error rate.
        self._encode = Graph(folder / "encoder.xml", bulk=True, int8_activations=False).run_rows
        threads = min(max((os.cpu_count() or 1) // _DECODERS, 1), 8)
        self._decoder = ctranslate2.models.Whisper(
            str(folder / "decoder"), compute_type="int8", inter_threads=_DECODERS, intra_threads=threads
        )

    def _tokenizer_for(self, language: str, task: str) -> Tokenizer:
        return Tokenizer(self._vocabulary, self._decoder.is_multilingual, task, language)

    def _languages(self, encoded: Floats, windows: Sequence[Floats], usual: str | None) -> list[str]:
        if not self._decoder.is_multilingual:
            return ["en"] * len(windows)
        guesses = self._decoder.detect_language(ctranslate2.StorageView.from_array(encoded))
        best = [(ranked[0][0][2:-2], ranked[0][1]) for ranked in guesses]
        usual = usual or max(zip(best, windows, strict=True), key=lambda pair: pair[0][1] * len(pair[1]))[0][0]
        return [language if chance >= _SURE_OF_LANGUAGE else usual for language, chance in best]

    def _decode(
        self, encoded: Floats, windows: Sequence[Floats], languages: list[str], task: str
    ) -> Iterator[list[Line]]:
        prompts = [self._tokenizer_for(language, task).sot_sequence for language in languages]
        for row, result in enumerate(self._generate(encoded, prompts)):
            if self._loops(result):
                (result,) = self._generate(encoded[row : row + 1], [prompts[row]], no_repeat_ngram_size=4)
            invented = result.no_speech_prob > 0.6 and result.scores[0] < -1
            yield [] if invented else list(self._lines(result.sequences_ids[0], len(windows[row]) / RATE))

    def _generate(self, encoded: Floats, prompts: list[list[int]], **search: int) -> list[Any]:
        share = math.ceil(len(prompts) / _DECODERS)
        started = [
            self._decoder.generate(
                ctranslate2.StorageView.from_array(encoded[at : at + share]),
                prompts[at : at + share],
                asynchronous=True,
                beam_size=_BEAMS,
                suppress_tokens=self._suppressed,
                return_scores=True,
                return_no_speech_prob=True,
                **search,
            )
            for at in range(0, len(prompts), share)
        ]
        return [pending.result() for part in started for pending in part]

    def _loops(self, result: Any) -> bool:
        return bool(get_compression_ratio(self._tokenizer.decode(result.sequences_ids[0])) > 2.4)

    def _lines(self, tokens: list[int], length_s: float) -> Iterator[Line]:
        """Tokens come as: time, words, time, time, words, time. The closing time can be missing."""
        first_time = self._tokenizer.timestamp_begin
        runs = [list(run) for _, run in itertools.groupby(tokens, lambda token: token >= first_time)]
        for before, run, after in zip([None, *runs], runs, [*runs[1:], None], strict=False):
            if run[0] < first_time and (text := self._tokenizer.decode(run).strip()):
                start_s = (before[-1] - first_time) * _TICK_S if before else 0.0
                end_s = (after[0] - first_time) * _TICK_S if after else length_s
                if start_s < length_s:
                    yield start_s, min(max(end_s, start_s + _TICK_S), length_s), text


class WholeWhisper(Whisper):
    """Both halves on CTranslate2, for a GPU."""

    def _load(self, folder: Path) -> None:
        if has_gpu():
            _load_cublas()
        device, precision = ("cuda", "float16") if has_gpu() else ("cpu", "int8")
        self._decoder = ctranslate2.models.Whisper(
            str(folder / "decoder"), device, compute_type=precision, inter_threads=_DECODERS
        )
        self._encode = lambda batch: np.array(
            self._decoder.encode(ctranslate2.StorageView.from_array(batch), to_cpu=True).to(
                ctranslate2.DataType.float32
            )
        )


def _load_cublas() -> None:
    """CTranslate2 asks for CUDA 12's cuBLAS by name, and pip's copy is not on the loader's path."""
    try:
        ctypes.CDLL(cublas() or "libcublas.so.12")
    except OSError as error:
        raise RuntimeError("Whisper needs CUDA 12's cuBLAS on a GPU. Install Reelseek with its `gpu` extra.") from error
