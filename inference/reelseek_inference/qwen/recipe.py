"""A checkpoint's recipe: how it is prompted, and what it is shown."""

import json
import tomllib
from dataclasses import dataclass, fields
from fnmatch import fnmatch
from importlib.resources import files
from pathlib import Path
from typing import Any

from reelseek_inference.prepared import RECIPE


class RecipeError(ValueError):
    """Why a checkpoint has no usable recipe, in words for the user."""


@dataclass(frozen=True)
class Recipe:
    query: str
    """What comes before a query's text."""
    document: str
    """What comes before a picture or a clip."""
    ending: str
    """What comes after either. Its last token's state is the vector."""
    flat_positions: bool
    """Whether a picture's tokens are numbered like words, and not by time, row and column."""
    window: int
    max_tokens: int
    image_side: int

    def write(self, checkpoint: Path) -> None:
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in vars(self).items())
        (checkpoint / RECIPE).write_text("".join(lines), encoding="utf-8")


def published(name: str, model_type: str) -> dict[str, Any]:
    """The keys of the recipe that suits a model's name; none if the name is not known."""
    for entry in tomllib.loads(files(__package__).joinpath("recipes.toml").read_text(encoding="utf-8"))["recipe"]:
        if entry["model_type"] == model_type and any(fnmatch(name.lower(), pattern) for pattern in entry["names"]):
            return {field.name: entry[field.name] for field in fields(Recipe)}
    return {}


def recipe_for(name: str, checkpoint: Path, model_type: str, *, otherwise: str = "") -> Recipe:
    """The published recipe for `name`, or for the folder's `like`, with the folder's own keys over it."""
    file = checkpoint / RECIPE
    try:
        own = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except (OSError, ValueError) as error:
        raise RecipeError(f"{file} cannot be read as TOML in UTF-8: {error}") from error
    keys = (published(str(own.pop("like", name)), model_type) or published(otherwise, model_type)) | own
    kinds = {field.name: field.type for field in fields(Recipe)}
    if unknown := sorted(keys.keys() - kinds.keys()):
        raise RecipeError(f"{file} has the key {unknown[0]!r}. The keys are like, {', '.join(kinds)}.")
    if keys.keys() != kinds.keys():
        raise RecipeError(
            f'it is not known how {name} is prompted. Put `like = "gme"` or `like = "varco"` in a file '
            f"{RECIPE} in its folder, or give there: {', '.join(key for key in kinds if key not in keys)}."
        )
    for key, kind in kinds.items():
        if type(keys[key]) is not kind or (kind is not bool and not keys[key]) or (kind is int and keys[key] < 1):
            wanted = "true or false" if kind is bool else "a whole number from 1" if kind is int else "some text"
            raise RecipeError(f"{key} in {file} is {keys[key]!r}; it must be {wanted}.")
    return Recipe(**keys)
