"""An indexing run: identify the files that were found, then bring each channel up to date, the cheapest first."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reelseek.channels.description import Description, described, edited
from reelseek.channels.lineup import lineup
from reelseek.channels.protocol import Channel, Source
from reelseek.core.scope import Scope
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError
from reelseek.ingest.discovery import Found, discover
from reelseek.ingest.identify import Identified, Identifier
from reelseek.ingest.manifest import read_manifest
from reelseek.ingest.runs import Runner, failures, here, sync
from reelseek.ingest.sources import sources_of
from reelseek.ingest.stages import Stages
from reelseek.ingest.workers import Progress, unwatched
from reelseek.llm.client import LanguageModels
from reelseek.places import is_remote, lies_within
from reelseek.settings import Settings
from reelseek.store.catalog import files, metadata, units
from reelseek.store.catalog.database import Catalog
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Edits, Failure, Report, Text, Video


@dataclass(frozen=True)
class Pipeline:
    catalog: Catalog
    vectors: VectorIndex
    engine: Engine
    models: LanguageModels
    settings: Settings
    """With the library's recipe."""
    scope: Scope

    def find(self, roots: Sequence[Path], manifests: Sequence[Path]) -> Found:
        """The files under `roots`, without those that are other callers'."""
        found = discover(roots, self.scope, manifests)
        real = {path: path if is_remote(path) else Path(os.path.realpath(path)) for path in found.files}
        others: set[Path] = set()
        if not self.scope.holds_every_video:
            held = files.held_only_outside(self.catalog, self.scope, {*real, *real.values()})
            others |= {path for path in real if path in held or real[path] in held}
        # A folder that happens to hold the library must not draw every caller's uploads into one collection.
        if (kept := self.settings.upload_folder) and not any(lies_within(root, [kept]) for root in roots):
            others |= {path for path in real if lies_within(real[path], [kept])}
        found.files = {path: file for path, file in found.files.items() if path not in others}
        return found

    def index(
        self, found: Found, collection: str, wanted: Sequence[str], edits: Edits, runner: Runner, progress: Progress
    ) -> Report:
        """New videos go into `collection`."""
        channels = self._stages([*wanted, Description.name] if edits else wanted)
        for stages in channels:
            sync(self.vectors, stages)
        identifier = Identifier(self.catalog, self.scope, collection, self._channels(None))
        identified = identifier.identify(found.files.values(), progress)
        keys = [key for at_path in identified.keys.values() for key in at_path]
        failed = [*found.failed, *identified.failed]
        for manifest in dict.fromkeys(found.manifests):
            failed += (Failure(str(manifest), problem) for problem in self._apply_manifest(manifest))
        if edits:
            self._store_edits(keys, edits)

        sources = sources_of(self.catalog, self.scope, keys, found.files)
        reasons = {key: [units.CHANGED] for key in keys if key not in sources}
        due = {stages: stages.left_to_do(list(sources.values())) for stages in channels}
        for _, key, error in failures(self.vectors, due, runner, progress):
            reasons.setdefault(key, []).append(str(error))
        return _report(identified, _worked_on(due, identified.moved), reasons, failed)

    def edit(self, key: int, edits: Edits) -> None:
        """A failure to embed the new description is among the video's errors, and loses nothing."""
        self._store_edits([key], edits)
        sources = list(sources_of(self.catalog, self.scope, [key], {}).values())
        due = {stages: stages.left_to_do(sources) for stages in self._stages([Description.name])}
        list(failures(self.vectors, due, here, unwatched))

    def _store_edits(self, keys: Collection[int], edits: Edits) -> None:
        def describe(video: Video) -> Text:
            return described(edited(video.metadata, edits), map(Path, video.paths))

        follow_language = [channel.name for channel in self._channels(None) if "language" in channel.reads]
        units.edit(self.catalog, keys, edits, describe, follow_language=follow_language)

    def _apply_manifest(self, manifest: Path) -> list[str]:
        """Rows are kept in the catalog, so a later run that is not given the manifest loses nothing."""
        try:
            rows, problems = read_manifest(manifest, self.scope)
        except InputError as error:
            return [str(error)]
        metadata.supply(self.catalog, self.scope, rows)
        return problems

    def _channels(self, wanted: Sequence[str] | None) -> list[Channel]:
        return lineup(self.settings, self.engine, self.models, wanted)

    def _stages(self, wanted: Sequence[str]) -> list[Stages]:
        return [Stages(self.catalog, self.engine, channel, self.settings) for channel in self._channels(wanted)]


def _worked_on(due: Mapping[Stages, Sequence[Source]], moved: set[int]) -> set[int]:
    worked: set[int] = set()
    for stages, sources in due.items():
        keys = {source.key for source in sources}
        # A new name is a new description, but the video is still the same.
        worked |= keys - moved if stages.channel.name == Description.name else keys
    return worked


def _report(
    identified: Identified, worked: set[int], reasons: Mapping[int, list[str]], failed: Iterable[Failure]
) -> Report:
    """Counted in files."""
    indexed, unchanged, failures = 0, 0, list(failed)
    for path, keys in identified.keys.items():
        if why := dict.fromkeys(reason for key in keys for reason in reasons.get(key, ())):
            failures.append(Failure(str(path), " ".join(why)))
        elif worked.intersection(keys):
            indexed += 1
        else:
            unchanged += 1
    return Report(indexed, unchanged, sorted(failures, key=lambda failure: failure.path))
