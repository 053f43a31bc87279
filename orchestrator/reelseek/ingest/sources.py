"""Gathering what the channels read for a video: its intact copies, and the files beside them."""

import functools
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from reelseek.channels.protocol import Sidecar, Source
from reelseek.core.scope import Scope
from reelseek.ingest.discovery import sidecars_in
from reelseek.ingest.identify import is_misleading_link
from reelseek.places import is_remote
from reelseek.store.catalog import files
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.files import File


def sources_of(catalog: Catalog, scope: Scope, keys: Collection[int], listed: Mapping[Path, File]) -> dict[int, Source]:
    """Every copy counts, not only this run's, so that a video's inputs do not depend on the folder named.

    A video with no intact copy is left out. Remote files that were just `listed` are not asked about again.
    """

    def is_intact(file: File) -> bool:
        return (is_remote(file.path) and listed.get(file.path) == file) or file.is_intact()

    beside = functools.cache(functools.partial(_readable_sidecars, scope))
    contents = files.contents(catalog, set(keys))
    sources = {}
    for key in dict.fromkeys(keys):
        content = contents.get(key)
        if content is None:
            continue
        intact = sorted((file.path for file in content.files if is_intact(file)), key=_local_first)
        paths = [path for path in intact if not is_misleading_link(scope, path, content.digest)]
        if paths:
            sidecars = _latest([beside(path.parent).get(path.name, []) for path in paths])
            sources[key] = Source(key, paths, content.media, sidecars, content.given, content=content.digest)
    return sources


def _readable_sidecars(scope: Scope, folder: Path) -> dict[str, list[Sidecar]]:
    """Those that are links out of the roots are left out. A folder outside the roots is the owner's own doing."""
    found = sidecars_in(folder)
    if not scope.may_read(folder):
        return found
    return {name: [sidecar for sidecar in sidecars if scope.may_read(sidecar.path)] for name, sidecars in found.items()}


def _latest(by_copy: list[list[Sidecar]]) -> list[Sidecar]:
    """Where several copies have subtitles with the same labels, the newest are a correction of the others."""
    if len(by_copy) == 1:
        return by_copy[0]
    newest = {sidecar.labels: copy for _, copy, sidecar in sorted(_dated(by_copy), key=lambda dated: dated[:2])}
    return [sidecar for copy, sidecars in enumerate(by_copy) for sidecar in sidecars if newest[sidecar.labels] == copy]


def _dated(by_copy: list[list[Sidecar]]) -> Iterable[tuple[int, int, Sidecar]]:
    for copy, sidecars in enumerate(by_copy):
        for sidecar in sidecars:
            file = File.now(sidecar.path)
            yield file.mtime_ns if file else 0, copy, sidecar


def _local_first(path: Path) -> tuple[bool, tuple[str, ...]]:
    return is_remote(path), path.parts
