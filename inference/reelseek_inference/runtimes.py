"""What a model can be exported for, and which of those suits this machine."""

import functools
import shutil
from importlib import metadata
from importlib.util import find_spec

RUNTIMES = ("auto", "openvino", "torch", "onnx", "tensorrt")
"""A model that has no export for the runtime named takes its nearest: docs/gpu.md has the table."""


@functools.cache
def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # spares a laptop the seconds that importing torch takes
        return False
    import torch

    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def resolve(runtime: str) -> str:
    """`auto` takes the GPU only where every model can run on it."""
    return runtime if runtime != "auto" else "torch" if cublas() and has_gpu() else "openvino"


@functools.cache
def cublas() -> str | None:
    """CUDA 12's cuBLAS from the `gpu` extra, which CTranslate2 needs whichever CUDA torch has."""
    wheels = metadata.distributions(name="nvidia-cublas-cu12") if shutil.which("nvidia-smi") else ()
    return next((str(wheel.locate_file("nvidia/cublas/lib/libcublas.so.12")) for wheel in wheels), None)


@functools.cache
def decoded_codecs(runtime: str) -> tuple[str, ...]:
    """What DALI decodes next to an export for `runtime`, by FFmpeg's names. Its CPU decoder reads little."""
    if runtime == "openvino" or not (find_spec("nvidia") and find_spec("nvidia.dali")):
        return ()
    # Not VP8 or MPEG-4: they can hold packets that give no frame, for which DALI would wait or miscount.
    return ("av1", "h264", "hevc", "vp9") if has_gpu() else ("vp9",)
