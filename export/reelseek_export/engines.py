"""A TensorRT engine from an ONNX file. It is strongly typed, as TensorRT 11 demands, so it keeps the file's float32."""

from collections.abc import Mapping
from pathlib import Path

from reelseek_export.checkpoint import ExportError
from reelseek_export.qwen_onnx import Range


def build(tower: Path, ranges: Mapping[str, Range]) -> None:
    """Write `tower`.plan from `tower`.onnx, for this GPU and this version of TensorRT."""
    import tensorrt

    logger = tensorrt.Logger(tensorrt.Logger.WARNING)
    builder = tensorrt.Builder(logger)
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(tower.with_suffix(".onnx"))):  # by name, so that it finds the weights beside it
        raise ExportError(f"TensorRT cannot read {tower.name}.onnx: {parser.get_error(0)}")
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for name, shapes in ranges.items():
        profile.set_shape(name, *shapes)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ExportError(f"TensorRT could not build the {tower.name} engine; its log above says why.")
    tower.with_suffix(".plan").write_bytes(plan)
