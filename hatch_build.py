"""A plain install takes every dependency group, so that each package is listed once."""

import tomllib
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface


class EveryGroup(MetadataHookInterface):
    def update(self, metadata):
        groups = tomllib.loads(Path(self.root, "pyproject.toml").read_text(encoding="utf-8"))["dependency-groups"]
        metadata["dependencies"] = [requirement for group in groups.values() for requirement in group]
