"""Which class runs which export."""

from pathlib import Path
from pkgutil import resolve_name

from reelseek_inference.prepared import Card

# By name, so that loading one model imports no other's runtime.
_LOADERS = {
    ("siglip", "openvino"): "siglip:Siglip",
    ("siglip", "torch"): "siglip_torch:TorchSiglip",
    ("sentences", "openvino"): "sentences:SentenceEncoder",
    ("clap", "openvino"): "clap:Clap",
    ("whisper", "openvino"): "whisper:Whisper",
    ("whisper", "ctranslate2"): "whisper:WholeWhisper",
    ("qwen2-vl", "torch"): "qwen.embedder:tuned",
    ("qwen2-vl", "onnx"): "qwen.embedder:onnx",
    ("qwen2-vl", "tensorrt"): "qwen.embedder:tensorrt",
    ("qwen3-vl", "torch"): "qwen.embedder:stock",
}


def load(family: str, folder: Path) -> object:
    return resolve_name(f"reelseek_inference.{_LOADERS[family, Card.read(folder).runtime]}")(folder)
