"""A tower from its ONNX file, on ONNX Runtime or as a TensorRT engine."""

import threading
from pathlib import Path

import torch
from torch import Tensor

from reelseek_inference.device import DEVICE


class OnnxTower:
    def __init__(self, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
        providers = [name for name in wanted if name in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(path.with_suffix(".onnx"), providers=providers)
        self._names = [declared.name for declared in self._session.get_inputs()]

    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = {name: tensor.cpu().numpy() for name, tensor in zip(self._names, inputs, strict=True)}
        try:
            return torch.from_numpy(self._session.run(None, arrays)[0]).to(DEVICE)
        except Exception as error:  # its errors share no base, and none of them is for memory alone
            if "Failed to allocate memory" in str(error):
                raise torch.OutOfMemoryError(str(error)) from error
            raise


class EngineTower:
    def __init__(self, path: Path) -> None:
        import tensorrt

        self._runtime = tensorrt.Runtime(tensorrt.Logger(tensorrt.Logger.WARNING))
        self._engine = self._runtime.deserialize_cuda_engine(path.with_suffix(".plan").read_bytes())
        if self._engine is None:
            raise RuntimeError(f"{path}.plan was built for another GPU or TensorRT version. Export it again here.")
        self._context = self._engine.create_execution_context()
        names = [self._engine.get_tensor_name(at) for at in range(self._engine.num_io_tensors)]
        self._inputs = [name for name in names if self._engine.get_tensor_mode(name) == tensorrt.TensorIOMode.INPUT]
        (self._output,) = set(names) - set(self._inputs)
        self._lock = threading.Lock()

    def __call__(self, *inputs: Tensor) -> Tensor:
        tensors = {name: tensor.contiguous() for name, tensor in zip(self._inputs, inputs, strict=True)}
        with self._lock:
            for name, tensor in tensors.items():
                if not self._context.set_input_shape(name, tuple(tensor.shape)):
                    # As for memory, the cure is a smaller batch.
                    raise torch.OutOfMemoryError(f"{name} of shape {tuple(tensor.shape)} is beyond the engine's range.")
            tensors[self._output] = torch.empty(tuple(self._context.get_tensor_shape(self._output)), device=DEVICE)
            for name, tensor in tensors.items():
                self._context.set_tensor_address(name, tensor.data_ptr())
            stream = torch.cuda.current_stream()
            if not self._context.execute_async_v3(stream.cuda_stream):
                raise RuntimeError("the TensorRT engine failed to run; its log says why.")
            stream.synchronize()
        return tensors[self._output]
