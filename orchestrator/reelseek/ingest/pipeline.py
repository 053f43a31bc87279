"""An indexing run: find the files, identify them, then bring each channel up to date, the cheapest first."""

import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from reelseek.channels.protocol import Source
from reelseek.errors import InputError
from reelseek.ingest.discovery import discover, sidecars_in
from reelseek.ingest.identify import CHANGED, identify
from reelseek.ingest.manifest import read_manifest
from reelseek.ingest.stages import Stages
from reelseek.ingest.workers import Progress, run_each
from reelseek.store import files
from reelseek.store import progress as state
from reelseek.store.catalog import Catalog
from reelseek.store.vector_index import VectorIndex, try_sync
from reelseek.types import Failure, Report

_SYNC_EVERY_S = 60


def index(
    catalog: Catalog,
    vectors: VectorIndex,
    channels: Sequence[Stages],
    roots: Sequence[Path],
    manifests: Sequence[Path],
    progress: Progress,
) -> Report:
    for stages in channels:
        stages.check_model()
        _sync(vectors, stages)
    found = discover(roots)
    identified = identify(catalog, found.files.values(), progress)
    failed = [*found.failed, *identified.failed]
    for manifest in dict.fromkeys([*found.manifests, *manifests]):
        failed += (Failure(str(manifest), problem) for problem in _apply_manifest(catalog, manifest))

    sources = _sources(catalog, identified.keys)
    reasons = {key: [CHANGED] for key in identified.keys.values() if key not in sources}
    moved = {identified.keys[path] for path in identified.moved}
    worked: set[int] = set()
    for stages, due in [(stages, stages.left_to_do(list(sources.values()))) for stages in channels]:
        # A new name is a new description, but the video is still the same.
        worked |= {source.key for source in due} - (moved if stages.channel.name == "description" else set())
        for key, reason in _run(catalog, vectors, stages, {source.key: source for source in due}, progress):
            reasons.setdefault(key, []).append(reason)

    failed += [
        Failure(str(path), " ".join(dict.fromkeys(reasons[key])))
        for path, key in identified.keys.items()
        if key in reasons
    ]
    fine = [key for key in identified.keys.values() if key not in reasons]
    indexed = sum(key in worked for key in fine)
    return Report(indexed, len(fine) - indexed, sorted(failed, key=lambda failure: failure.path))


def _run(
    catalog: Catalog, vectors: VectorIndex, stages: Stages, due: Mapping[int, Source], progress: Progress
) -> Iterator[tuple[int, str]]:
    """Do one channel's work, and yield the videos that fail with the reason."""
    name, synced = stages.channel.name, time.monotonic()
    lengths_s = {key: source.media.duration_s for key, source in due.items()}
    for key, _, reason in run_each(name, lengths_s, lambda key, reached: stages.run(due[key], reached), progress):
        if reason:
            with catalog.write() as connection:
                state.mark(connection, name, files.contents(connection, [key]), "failed", reason)
            yield key, reason
        if time.monotonic() - synced > _SYNC_EVERY_S:
            _sync(vectors, stages)
            synced = time.monotonic()
    if due:
        _sync(vectors, stages)


def _sync(vectors: VectorIndex, stages: Stages) -> None:
    if stages.generation:
        try_sync(vectors, stages.generation)


def _apply_manifest(catalog: Catalog, manifest: Path) -> list[str]:
    """Rows are kept in the catalog, so a later run that is not given the manifest loses nothing."""
    try:
        rows, problems = read_manifest(manifest)
    except InputError as error:
        return [str(error)]
    with catalog.read() as connection:
        wanted = {key: rows[file.path] for file, key in files.known(connection, rows).items()}
        changed = [key for key, old in files.contents(connection, wanted).items() if old.supplied != wanted[key]]
    if changed:
        with catalog.write() as connection:
            for key in changed:
                files.supply(connection, key, wanted[key])
    return problems


def _sources(catalog: Catalog, keys: Mapping[Path, int]) -> dict[int, Source]:
    """Every copy counts, not only this run's, so that a video's inputs do not depend on the folder named."""
    with catalog.read() as connection:
        contents = files.contents(connection, set(keys.values()))
    beside = functools.cache(sidecars_in)
    sources = {}
    for key in dict.fromkeys(keys.values()):
        content = contents.get(key)
        if content and (paths := sorted(file.path for file in content.files if file.is_intact())):
            sidecars = [sidecar for path in paths for sidecar in beside(path.parent).get(path.name, ())]
            sources[key] = Source(key, paths, content.media, sidecars, content.supplied)
    return sources
