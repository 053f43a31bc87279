"""An indexing run: identify the files that were found, then bring each channel up to date, the cheapest first."""

import functools
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from reelseek.channels.description import Description, described, edited
from reelseek.channels.protocol import Source
from reelseek.errors import InputError
from reelseek.ingest.discovery import Found, sidecars_in
from reelseek.ingest.identify import CHANGED, identify
from reelseek.ingest.manifest import read_manifest
from reelseek.ingest.runs import Runner, failures, sync
from reelseek.ingest.stages import Stages
from reelseek.ingest.workers import Progress
from reelseek.places import is_remote
from reelseek.store import evidence, files, videos
from reelseek.store.catalog import Catalog
from reelseek.store.vector_index import VectorIndex
from reelseek.types import Edits, Failure, Report


def index(
    catalog: Catalog,
    vectors: VectorIndex,
    channels: Sequence[Stages],
    found: Found,
    edits: Edits,
    runner: Runner,
    progress: Progress,
) -> Report:
    for stages in channels:
        stages.check_model()
        sync(vectors, stages)
    identified = identify(catalog, found.files.values(), progress)
    failed = [*found.failed, *identified.failed]
    for manifest in dict.fromkeys(found.manifests):
        failed += (Failure(str(manifest), problem) for problem in _apply_manifest(catalog, manifest))
    if edits:
        edit(catalog, identified.keys.values(), edits)

    sources = sources_of(catalog, identified.keys.values(), found.files)
    reasons = {key: [CHANGED] for key in identified.keys.values() if key not in sources}
    moved = {identified.keys[path] for path in identified.moved}
    worked: set[int] = set()
    due = {stages: stages.left_to_do(list(sources.values())) for stages in channels}
    for stages, some in due.items():
        # A new name is a new description, but the video is still the same.
        worked |= {source.key for source in some} - (moved if stages.channel.name == "description" else set())
    for _, key, error in failures(vectors, due, runner, progress):
        reasons.setdefault(key, []).append(str(error))

    failed += [
        Failure(str(path), " ".join(dict.fromkeys(reasons[key])))
        for path, key in identified.keys.items()
        if key in reasons
    ]
    fine = [key for key in identified.keys.values() if key not in reasons]
    indexed = sum(key in worked for key in fine)
    return Report(indexed, len(fine) - indexed, sorted(failed, key=lambda failure: failure.path))


def edit(catalog: Catalog, keys: Collection[int], edits: Edits) -> None:
    """Filters and keywords have it at once, with no file read. The description channel is left to embed it."""
    with catalog.write() as connection:
        for key, video in videos.by_key(connection, keys).items():
            files.edit(connection, key, edits)
            videos.set_metadata(connection, key, metadata := edited(video.metadata, edits))
            evidence.put_text(connection, key, Description.name, described(metadata, map(Path, video.paths)))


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


def sources_of(catalog: Catalog, keys: Collection[int], listed: Mapping[Path, files.File]) -> dict[int, Source]:
    """Every copy counts, not only this run's, so that a video's inputs do not depend on the folder named.

    A video with no intact copy is left out. Remote files that were just `listed` are not asked about again.
    """

    def is_intact(file: files.File) -> bool:
        return (is_remote(file.path) and listed.get(file.path) == file) or file.is_intact()

    with catalog.read() as connection:
        contents = files.contents(connection, set(keys))
    beside = functools.cache(sidecars_in)
    sources = {}
    for key in dict.fromkeys(keys):
        content = contents.get(key)
        if content and (paths := sorted((file.path for file in content.files if is_intact(file)), key=_local_first)):
            sidecars = [sidecar for path in paths for sidecar in beside(path.parent).get(path.name, ())]
            sources[key] = Source(key, paths, content.media, sidecars, content.given)
    return sources


def _local_first(path: Path) -> tuple[bool, tuple[str, ...]]:
    return is_remote(path), path.parts
