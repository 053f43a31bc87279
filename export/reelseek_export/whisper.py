"""Whisper's encoder for OpenVINO, and its decoder for CTranslate2."""

import shutil
from pathlib import Path

import torch
from ctranslate2.converters import TransformersConverter
from transformers import WhisperFeatureExtractor, WhisperModel

from reelseek_export.checkpoint import fingerprint
from reelseek_export.graphs import write_graph
from reelseek_export.parity import check_parity, probe_sound
from reelseek_inference.arrays import RATE
from reelseek_inference.prepared import Card
from reelseek_inference.whisper import Whisper


def export(checkpoint: Path, out: Path, runtime: str) -> Card:
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(checkpoint / name, out / name)
    on_cpu = runtime == "openvino"
    TransformersConverter(str(checkpoint)).convert(str(out / "decoder"), quantization="int8" if on_cpu else "float16")
    if not on_cpu:
        return Card("whisper", fingerprint(checkpoint, "whisper-1"), runtime="ctranslate2")

    encoder = WhisperModel.from_pretrained(checkpoint, dtype=torch.float32).encoder
    sweep = probe_sound(20, RATE)
    mel = WhisperFeatureExtractor.from_pretrained(checkpoint)(sweep, sampling_rate=RATE, return_tensors="pt")

    def encode(features: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = encoder(features).last_hidden_state
        return states

    write_graph(encoder, encode, [mel.input_features], out / "encoder.xml")
    check_parity("speech encoder", Whisper(out).encode([sweep]), encode(mel.input_features))
    return Card("whisper", fingerprint(checkpoint, "whisper-1"))
