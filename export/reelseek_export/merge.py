"""V-Agent's retrieval vector: finetuned + scale x (retrieval - base), a shard at a time."""

import json
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from reelseek_export.checkpoint import ExportError, fetch
from reelseek_export.command import answer
from reelseek_export.qwen import recipe_of

_INDEX = "model.safetensors.index.json"
# transformers has called one tensor model.layers.0.…, model.language_model.layers.0.… and language_model.layers.0.…
_WRAPPERS = re.compile(r"^(?:model\.|language_model\.)+")
_HEAD = "lm_head.weight"
"""An encoder has no use for it, and not every checkpoint has it."""


class _Place(NamedTuple):
    shard: Path
    key: str
    shape: list[int]

    def read(self) -> torch.Tensor:
        with safe_open(self.shard, "pt") as shard:
            tensor: torch.Tensor = shard.get_tensor(self.key)
        return tensor


def merge(finetuned: str, retrieval: str, base: str, out: str, scale: float) -> dict[str, object]:
    target = Path(out)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ExportError(f"{out} is not empty. Name a new folder.")
    source = fetch(finetuned)
    own, plus, minus = _tensors(source), _tensors(fetch(retrieval)), _tensors(fetch(base))
    _refuse_mismatch(finetuned, own, retrieval, plus)
    _refuse_mismatch(finetuned, own, base, minus)
    recipe = recipe_of(finetuned, source, json.loads((source / "config.json").read_bytes()).get("model_type"), "varco")

    def merged(name: str) -> torch.Tensor:
        tensor = own[name].read()
        if name == _HEAD or not tensor.is_floating_point():
            return tensor.clone()
        return (
            plus[name]
            .read()
            .to(torch.float32, copy=True)
            .sub_(minus[name].read())
            .mul_(scale)
            .add_(tensor)
            .to(tensor.dtype)
        )

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        (draft := Path(scratch, "merged")).mkdir()
        for shard in _shards(source):
            tensors = {place.key: merged(name) for name, place in own.items() if place.shard == shard}
            save_file(tensors, draft / shard.name, {"format": "pt"})
            del tensors
        for file in (*source.glob("*.json"), *source.glob("*.txt")):
            shutil.copyfile(file, draft / file.name)
        recipe.write(draft)
        draft.replace(target)
    return {"model": out, "tensors": len(own)}


def _shards(checkpoint: Path) -> list[Path]:
    if not (checkpoint / _INDEX).exists():
        return [checkpoint / "model.safetensors"]
    names = json.loads((checkpoint / _INDEX).read_bytes())["weight_map"].values()
    return [checkpoint / name for name in sorted({Path(name).name for name in names})]


def _tensors(checkpoint: Path) -> dict[str, _Place]:
    """By a name that every version of transformers would agree on. Only headers are read."""
    found = {}
    for path in _shards(checkpoint):
        try:
            with safe_open(path, "pt") as shard:
                for key in shard.keys():  # noqa: SIM118  (it is no mapping)
                    found[_WRAPPERS.sub("", key)] = _Place(path, key, shard.get_slice(key).get_shape())
        except (SafetensorError, OSError) as error:
            raise ExportError(f"{path} is missing, or is no whole safetensors file: {error}.") from error
    return found


def _refuse_mismatch(our_name: str, ours: dict[str, _Place], their_name: str, theirs: dict[str, _Place]) -> None:
    for name in sorted((ours.keys() | theirs.keys()) - {_HEAD}):
        here, there = (side[name].shape if name in side else "absent" for side in (ours, theirs))
        if here != there:
            raise ExportError(
                f"the checkpoints do not match: {name} is {here} in {our_name}, and {there} in {their_name}."
            )


if __name__ == "__main__":
    answer(merge)
