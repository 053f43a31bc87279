"""Chunks of coded video to small upright frames, with DALI. On a GPU the frames never leave it."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from nvidia.dali import Pipeline, fn, types
from torch import Tensor

from reelseek_inference.footage import DecodingError
from reelseek_inference.runtimes import has_gpu

# Each thread waits for its frame, so keeping an H100's seven NVDEC engines busy takes twice as many.
_THREADS = 14
_CHUNKS_AT_ONCE = 28  # DALI sets aside several whole frames for each
_BT601 = (0.299, 0.114)


class Decoder:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pipeline: Pipeline | None = None

    def decode(
        self,
        chunks: Sequence[bytes],
        wanted: Sequence[Sequence[int]],
        size: Sequence[int],
        orientation: Sequence[int],
        luma: Sequence[float],
    ) -> Tensor:
        """(frames, height, width, 3). `reelseek.types.Coded` describes the arguments."""
        swapped, across, down = orientation
        stored = np.array(size if swapped else size[::-1], np.float32)
        starts = range(0, len(chunks), _CHUNKS_AT_ONCE)
        parts = [
            self._run(chunks[at : at + _CHUNKS_AT_ONCE], wanted[at : at + _CHUNKS_AT_ONCE], stored) for at in starts
        ]
        frames = torch.cat(parts).transpose(1, 2) if swapped else torch.cat(parts)
        frames = frames.flip([axis for axis, way in ((1, down), (2, across)) if way < 0])
        if tuple(luma) != _BT601:  # DALI reads every stream as BT.601, whatever it says it is
            mixing = np.linalg.solve(_to_luma_and_chroma(*luma), _to_luma_and_chroma(*_BT601))
            mixed = frames.float() @ torch.tensor(mixing.T, dtype=torch.float32, device=frames.device)
            frames = mixed.round_().clamp_(0, 255).byte()
        return frames.contiguous()

    def _run(self, chunks: Sequence[bytes], wanted: Sequence[Sequence[int]], size: np.ndarray) -> Tensor:
        with self._lock:
            try:
                self._pipeline = self._pipeline or self._build()
                (clips,) = self._pipeline.run(
                    chunks=[np.frombuffer(chunk, np.uint8) for chunk in chunks],
                    wanted=[np.array(numbers, np.int32) for numbers in wanted],
                    size=[size] * len(chunks),
                )
            except (RuntimeError, ValueError, IndexError, MemoryError) as error:
                self._pipeline = None  # one that has failed cannot run again
                raise DecodingError(str(error)) from error
            return torch.cat([torch.from_dlpack(clip) for clip in clips])  # type: ignore[attr-defined]

    def _build(self) -> Pipeline:
        pipeline = Pipeline(
            _CHUNKS_AT_ONCE,
            _THREADS if has_gpu() else torch.get_num_threads(),
            torch.cuda.current_device() if has_gpu() else None,
            prefetch_queue_depth=1,
        )
        with pipeline:
            clips = fn.decoders.video(
                fn.external_source(name="chunks", dtype=types.UINT8, ndim=1),
                frames=fn.external_source(name="wanted", dtype=types.INT32, ndim=1),
                device="mixed" if has_gpu() else "cpu",
                affine=False,
                pad_mode="none",  # the default would pass off a black frame for one that is missing
            )
            size = fn.external_source(name="size", dtype=types.FLOAT, ndim=1)
            pipeline.set_outputs(fn.resize(clips, size=size, interp_type=types.INTERP_CUBIC, antialias=True))
        return pipeline


def _to_luma_and_chroma(red: float, blue: float) -> np.ndarray:
    luma = np.array([red, 1 - red - blue, blue])
    return np.stack([luma, ([0, 0, 1] - luma) / (1 - blue), ([1, 0, 0] - luma) / (1 - red)])
