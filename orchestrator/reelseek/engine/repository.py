"""Triton's model repository: the roles that a model is served in, their names, and writing one."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from hashlib import sha256
from importlib.resources import files
from pathlib import Path, PurePosixPath

from reelseek.errors import UsageError
from reelseek.types import Encoder

ROLES: dict[str, Callable[[Encoder], object]] = {
    "query": lambda model: model.dimensions,
    "clip": lambda model: model.medium == "visual",
    "sound": lambda model: model.medium == "sound",
    "passage": lambda model: model.medium == "text",
    "speech": lambda model: not model.dimensions,
}
"""Each folder of model_repository/ that takes weights, and which models it is written for."""
VOICE, SCREEN = "voice", "screen"
"""The roles whose weights come with their packages."""

_WEIGHTS = "1/weights"
_IN_WHEEL = Path(__file__).resolve().with_name("model_repository")
_TEMPLATES = _IN_WHEEL if _IN_WHEEL.exists() else _IN_WHEEL.parents[3] / "model_repository"
_INFERENCE = "reelseek_inference"
_NO_BYTECODE = shutil.ignore_patterns("__pycache__")


def served_name(model: str, role: str) -> str:
    """Triton's name for `model`, whose own may be a path or differ from another's only by its owner."""
    short = re.sub(r"[^A-Za-z0-9-]+", "_", PurePosixPath(model).name)[:80]
    return f"{short}-{sha256(os.fsencode(model)).hexdigest()[:8]}.{role}"


def write(folder: Path, exports: Mapping[Encoder, Path]) -> list[str]:
    """Add each export in its roles, and return their names. Those that are there are replaced, and others are kept."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = [_put(folder / role, role, None, None).name for role in (VOICE, SCREEN)]
        for encoder, weights in exports.items():
            for role in (role for role, suits in ROLES.items() if suits(encoder)):
                written = _put(folder / served_name(encoder.model, role), role, encoder, weights)
                weights = written / _WEIGHTS  # on the same disk, so that later roles are links whatever the first is
                names.append(written.name)
    except OSError as error:
        raise UsageError(f"the repository {folder} cannot be written: {error.strerror or error}.") from error
    return names


def _put(target: Path, role: str, encoder: Encoder | None, weights: Path | None) -> Path:
    if target.exists() and not (target / "config.pbtxt").exists():
        raise UsageError(f"{target} is in the way, and is no Triton model. Name a new or empty folder.")
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as scratch:
        draft = shutil.copytree(_TEMPLATES / role, Path(scratch, "new"), ignore=_NO_BYTECODE)
        # Triton's Python is too old to install Reelseek in. It imports whatever lies beside model.py.
        shutil.copytree(str(files(_INFERENCE)), draft / "1" / _INFERENCE, ignore=_NO_BYTECODE)
        if encoder and weights:
            shutil.copytree(weights, draft / _WEIGHTS, copy_function=_link_or_copy)
            fields = {name: value for name, value in vars(encoder).items() if name != "model"}
            card = json.dumps(json.dumps(fields))  # for ASCII, a JSON string is a protobuf string too
            with (draft / "config.pbtxt").open("a", encoding="utf-8") as config:
                config.write(f'parameters {{ key: "card" value {{ string_value: {card} }} }}\n')
        if target.exists():
            target.rename(Path(scratch, "old"))
        return draft.rename(target)


def _link_or_copy(source: str, target: str) -> None:
    """Never a symbolic link, which would lead nowhere inside a container."""
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copyfile(source, target)
