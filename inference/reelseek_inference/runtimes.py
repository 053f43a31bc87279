"""What a model can be exported for, and which of those suits this machine."""

import functools
import shutil

RUNTIMES = ("auto", "openvino", "torch", "onnx", "tensorrt")
"""A model that has no export for the runtime named takes its nearest: docs/gpu.md has the table."""


@functools.cache
def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # spares a laptop the seconds that importing torch takes
        return False
    import torch

    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def resolve(runtime: str) -> str:
    return runtime if runtime != "auto" else "torch" if has_gpu() else "openvino"
