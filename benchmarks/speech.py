"""Transcription beside faster-whisper's default `transcribe`, with the same weights in float32.

python -m benchmarks.speech TRANSCRIPTS.jsonl [SIZE...]      Rows: {"file", "language", "text"}
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import jiwer
import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from transformers.models.whisper.english_normalizer import BasicTextNormalizer

from benchmarks.measure import heading, read_rows, seconds
from reelseek import Library
from reelseek.media.audio import sound

NORMALIZE = BasicTextNormalizer(remove_diacritics=True)


def error_rate(rows: list[dict[str, str]], heard: list[str], language: str | None = None) -> float:
    """By words, and by characters for Chinese."""

    def units(text: str, row: dict[str, str]) -> str:
        return " ".join(NORMALIZE(text).replace(" ", "")) if row["language"] == "zh" else NORMALIZE(text)

    pairs = [(row, text) for row, text in zip(rows, heard, strict=True) if language in (None, row["language"])]
    return jiwer.wer([units(row["text"], row) for row, _ in pairs], [units(text, row) for row, text in pairs])


def samples(file: Path) -> np.ndarray:
    """faster-whisper's own loader does not work with PyAV 19."""
    return np.concatenate([block for _, block in sound(file, block_s=600)])


def stock(model: str, files: list[Path], work: Path) -> tuple[float, list[str]]:
    """Loading is not timed."""
    TransformersConverter(model, copy_files=["tokenizer.json", "preprocessor_config.json"]).convert(str(work / "stock"))
    whisper = WhisperModel(str(work / "stock"), "cpu", compute_type="float32", cpu_threads=os.cpu_count())
    began = time.perf_counter()
    heard = [" ".join(segment.text for segment in whisper.transcribe(samples(file))[0]) for file in files]
    return time.perf_counter() - began, heard


def ours(model: str, files: list[Path], work: Path) -> tuple[float, list[str], float]:
    """Loading the models, and embedding and storing the transcripts, are timed."""
    with Library(work / "export", speech_model=model) as library:
        library.index(files[0], channels="speech")
    with Library(work / "library", speech_model=model) as library:
        took_s = seconds(lambda: library.index(*files, channels="speech"))
        heard = [" ".join(line.text for line in library.transcript(file)) for file in files]
        return took_s, heard, sum(video.duration_s for video in library.videos().videos)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("sizes", nargs="*", default=["base", "small"])
    arguments = parser.parse_args()
    rows = read_rows(arguments.transcripts)
    files = [arguments.transcripts.parent / row["file"] for row in rows]
    heading("faster-whisper", "ctranslate2", "openvino")
    for size in arguments.sizes:
        with tempfile.TemporaryDirectory() as work:
            *our_run, audio_s = ours(f"openai/whisper-{size}", files, Path(work))
            stock_run = stock(f"openai/whisper-{size}", files, Path(work))
        for name, (took_s, heard) in {"faster-whisper": stock_run, "Reelseek": our_run}.items():
            languages = dict.fromkeys(row["language"] for row in rows)
            print(
                f"{size:6} {name:15} {audio_s:.0f} s in {took_s:.0f} s, {audio_s / took_s:.1f}x real time, "
                f"{stock_run[0] / took_s:.1f}x stock, error rate {error_rate(rows, heard):.3f};",
                *(f"{language} {error_rate(rows, heard, language):.3f}" for language in languages),
                flush=True,
            )
