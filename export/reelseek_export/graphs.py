"""Writing a torch module as an OpenVINO graph."""

from collections.abc import Callable, Sequence
from pathlib import Path

import nncf
import openvino
import torch


class _Traced(torch.nn.Module):
    def __init__(self, weights: torch.nn.Module, call: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.weights, self.call = weights, call

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.call(*inputs)


def write_graph(
    weights: torch.nn.Module,
    call: Callable[..., torch.Tensor],
    examples: Sequence[torch.Tensor],
    path: Path,
    *,
    free_axes: int = 1,
) -> None:
    """Save `call` with int8 weights. The first `free_axes` axes of each input may have any size."""
    # torch takes an axis of size 1 for a constant, so each example is given twice.
    inputs = tuple(torch.cat([example, example]) if free_axes else example for example in examples)
    free = dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC)
    shapes = {"inputs": tuple(free for _ in inputs)}
    program = torch.export.export(_Traced(weights, call).eval(), inputs, dynamic_shapes=shapes)
    graph = openvino.convert_model(program)
    for parameter, example in zip(graph.get_parameters(), examples, strict=True):
        parameter.set_partial_shape(openvino.PartialShape([-1] * free_axes + list(example.shape[free_axes:])))
        parameter.set_element_type(openvino.Type(example.numpy().dtype))
    graph.validate_nodes_and_infer_types()
    openvino.save_model(nncf.compress_weights(graph, mode=nncf.CompressWeightsMode.INT8_SYM), path)
