"""The Python API. Every other interface is a shell around it."""

import asyncio
import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from reelseek.agents.assistant import Assistant
from reelseek.channels.description import as_edits
from reelseek.channels.lineup import channel_names, lineup
from reelseek.core.scope import WHOLE_LIBRARY, Scope
from reelseek.engine.opening import open_engine
from reelseek.engine.protocol import Engine
from reelseek.errors import NotFoundError, UsageError
from reelseek.ingest.cluster import open_runner
from reelseek.ingest.identify import is_misleading_link
from reelseek.ingest.pipeline import Pipeline
from reelseek.ingest.recipe import following_recipe
from reelseek.ingest.reindex import Reindexer
from reelseek.ingest.workers import Progress, unwatched
from reelseek.llm.client import LanguageModels
from reelseek.media.original import Original
from reelseek.media.textfiles import read_bytes
from reelseek.places import canonical_roots, is_remote
from reelseek.replies import Listener, Reply, Threads, Turn
from reelseek.retrieval.query import GroupBy, Query
from reelseek.retrieval.searcher import Searcher
from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.settings import Settings, load_settings
from reelseek.store import backups
from reelseek.store.catalog import generations, keys, recipes, removal, threads, videos
from reelseek.store.opening import open_catalog, open_index
from reelseek.store.vectors.protocol import try_drop, try_sync
from reelseek.types import Filter, Key, Line, Page, Reindexed, Report, Results, Span, Video

type PathLike = str | os.PathLike[str]


class Library:
    """A searchable set of videos, kept in one folder. Threads and processes may share it."""

    def __init__(
        self, folder: PathLike | Settings | None = None, *, engine: Engine | None = None, **settings: Any
    ) -> None:
        """Open the library, or create it. `settings` override the environment and the settings file."""
        self.settings = folder if isinstance(folder, Settings) else load_settings(library=folder, **settings)
        self.scope = WHOLE_LIBRARY
        self.engine = engine or open_engine(self.settings)
        self.catalog = open_catalog(self.settings)
        self._vectors = open_index(self.catalog, self.settings)
        self._models = LanguageModels(self.settings)
        self._channels = {channel.name: channel for channel in lineup(self.settings, self.engine, self._models)}
        self._searcher = Searcher(self.catalog, self._vectors, self.engine, self._channels, self.settings)
        self.assistant = Assistant(self.settings, self.catalog, self.engine, self._searcher, self._models)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._models.background.close()
        self._vectors.close()
        self.catalog.close()

    def only(self, collections: str | Iterable[str] | None) -> Self:
        """The same open library, with nothing in it but these collections. None leaves it as it is."""
        return self._with(self.scope.narrowed(collections=collections))

    def as_key(self, name: str) -> Self:
        """The same open library, as the holder of that key has it."""
        return self._with(keys.scope_of_name(self.catalog, self.scope, name))

    def as_caller(self, scope: Scope) -> Self:
        """For a server, which makes each caller's scope from its key."""
        self.scope.require_every_video()
        return self._with(scope)

    def index(
        self,
        *paths: PathLike,
        collection: str | None = None,
        channels: str | Sequence[str] | None = None,
        manifest: PathLike | None = None,
        metadata: Mapping[str, object] | None = None,
        within: Sequence[PathLike] | None = None,
        ray: str | None = None,
        progress: Progress = unwatched,
    ) -> Report:
        """Bring the library up to date with these files and folders. A file that fails is in the report.

        With no `collection`, a file stays in the one that it is in, and a new file goes into the default one.
        `metadata` is applied to each as an edit. With `within`, links are followed only inside those folders.
        """
        self.scope.require_write()
        self.catalog.require_writable()
        wanted = self.channel_names(self.settings.channels if channels is None else channels)
        edits, target = as_edits(metadata or {}), self.scope.collection_for_new_videos(collection)
        scope = self.scope.narrowed(roots=None if within is None else canonical_roots(within))
        pipeline = self._pipeline(following_recipe(self.catalog, self.settings), scope)
        found = pipeline.find(canonical_roots(paths), canonical_roots([manifest] if manifest else []))
        if collection is not None:
            pipeline = copy.replace(pipeline, scope=scope.narrowed(collections=[target]))
        with open_runner(ray, pipeline.settings) as runner:
            return pipeline.index(found, target, wanted, edits, runner, progress)

    def search(
        self,
        query: str = "",
        *,
        image: bytes | PathLike | None = None,
        top_k: int = 10,
        group_by: GroupBy = "video",
        channels: str | Sequence[str] | None = None,
        weights: Mapping[str, float] | None = None,
        video_ids: Sequence[str] | None = None,
        filter: Filter | None = None,
        rerank: bool | None = None,
    ) -> Results:
        """The best moments for `query`. With an image, pictures are matched to the image, and text to `query`."""
        picture = image if image is None or isinstance(image, bytes) else read_bytes(Path(image))
        request = Query(query, picture, top_k, group_by, channels, weights or {}, video_ids, filter or Filter(), rerank)
        request = self._searcher.understood(request)
        found = self._searcher.search(self.scope, request.before_rerank)
        return self.assistant.start_rerank(self.scope, request, found).result() if request.rerank else found

    async def search_async(self, query: Query, stopwatch: Stopwatch | None = None) -> Results:
        """`search` for a server: it leaves the event loop free, and ends within the setting `deadline_s`."""
        query, stopwatch = self._searcher.understood(query), stopwatch or Stopwatch()
        found = await self._searcher.search_async(self.scope, query.before_rerank, stopwatch)
        if query.rerank:
            found = await asyncio.wrap_future(self.assistant.start_rerank(self.scope, query, found))
            stopwatch.lap("rerank")
        return found

    def ask(
        self,
        message: str,
        *,
        thread_id: str | None = None,
        video_ids: Sequence[str] | None = None,
        filter: Filter | None = None,
        listener: Listener = lambda name, data: None,
    ) -> Reply:
        """One turn of a conversation. `listener` is told the results, the answer's words and then its citations."""
        turn = self.assistant.start_turn(self.scope, message, thread_id, video_ids, filter or Filter(), listener)
        try:
            return turn.result()
        finally:
            turn.cancel()  # on Ctrl-C

    def threads(self, *, limit: int = 100, cursor: str | None = None) -> Threads:
        """The caller's conversations, the newest first."""
        return threads.listed(self.catalog, self.scope, limit, cursor)

    def turns(self, thread_id: str) -> list[Turn]:
        return threads.history(self.catalog, self.scope, thread_id)

    def delete_thread(self, thread_id: str) -> None:
        threads.delete(self.catalog, self.scope, thread_id)

    def videos(
        self, *, limit: int | None = None, cursor: str | None = None, newest: bool = False, failed: bool = False
    ) -> Page:
        """Videos in the order added, or the `newest` first; all unless `limit` is given, or those that `failed`."""
        return videos.listed(self.catalog, self.scope, limit, cursor, newest=newest, failed=failed)

    def video(self, video: PathLike) -> Video:
        """The video with this path, this id, or an id that starts with these six or more characters."""
        return videos.get(self.catalog, self.scope, os.fspath(video))

    def transcript(self, video: PathLike, *, english: bool = False) -> list[Line]:
        return videos.transcript(self.catalog, self.scope, os.fspath(video), english=english)

    def edit(self, video: PathLike, metadata: Mapping[str, object]) -> Video:
        """Set these fields, over any from files and manifests. None takes a field away."""
        self.scope.require_write()
        key = videos.key_of(self.catalog, self.scope, os.fspath(video))
        settings = self.settings.model_copy(update=recipes.current(self.catalog))
        self._pipeline(settings, self.scope).edit(key, as_edits(metadata))
        return self.video(video)

    def original(self, video: PathLike) -> Original:
        """A copy of the video that is still as it was indexed."""
        known, content = videos.with_files(self.catalog, self.scope, os.fspath(video))
        for file in sorted(content.files, key=lambda file: is_remote(file.path)):
            if file.is_intact() and not is_misleading_link(self.scope, file.path, content.digest):
                return Original(known.video_id, file.path, file.size, file.mtime_ns, content.media)
        raise NotFoundError(f"{known.path} is missing or has changed. Put it back, or index it again.")

    def frame(self, video: PathLike, time_s: float, *, side: int = 1024) -> bytes:
        """The picture at that time as a JPEG, upright and at most `side` pixels across."""
        return self.original(video).frame(time_s, side)

    def clip(
        self, video: PathLike, start_s: float, end_s: float, to: PathLike, *, progress: Progress = unwatched
    ) -> Span:
        """Write a new MP4 file, and return the stretch that it holds."""
        original, target = self.original(video), Path(to).expanduser()
        if os.path.lexists(target):
            raise UsageError(f"{target} exists. Name another file, or delete it first.")
        if target.suffix.lower() not in (".mp4", ".m4a", ".m4v"):
            raise UsageError(f"a clip is an MP4 file, so {target.name} should end in .mp4.")
        span = original.span(start_s, end_s)
        original.clip(span, target, lambda done_s: progress("clip", done_s, span.length_s))
        return span

    def remove(self, *targets: PathLike) -> list[str]:
        """Forget videos by id, file or folder, and return their paths. Only uploaded files are deleted."""
        names = [os.fspath(target) for target in targets]
        removed = removal.remove(self.catalog, self.scope, names, self.settings.upload_folder)
        self._sync_vectors()
        return removed

    def reindex(self, *, dry_run: bool = False, ray: str | None = None, progress: Progress = unwatched) -> Reindexed:
        """Change to the models and frame settings that are given. The old vectors answer until the new are whole."""
        return self._reindexer().plan() if dry_run else self._reindexer().forward(ray, progress)

    def roll_back(self, *, ray: str | None = None, progress: Progress = unwatched) -> Reindexed:
        """Undo the last re-index."""
        return self._reindexer().back(ray, progress)

    def drop_old(self) -> list[tuple[str, str]]:
        """Delete the vectors that answer no search, for good. Returns each one's channel and model."""
        return [(generation.channel, generation.encoder.model) for generation in self._reindexer().drop()]

    def rebuild_vectors(self) -> dict[str, int]:
        """Write the vector index again from the catalog, with no model run. Returns each channel's count of vectors."""
        return self._reindexer().rebuild_vectors()

    def add_key(self, name: str, collections: str | Iterable[str], *, write: bool = False) -> str:
        """A new key for a server's callers. It cannot be shown again, since only its hash is stored."""
        listed = [collections] if isinstance(collections, str) else collections
        return keys.add(self.catalog, self.scope, name, listed, may_write=write)

    def keys(self) -> list[Key]:
        return keys.listed(self.catalog, self.scope)

    def revoke_key(self, name: str) -> None:
        keys.revoke(self.catalog, self.scope, name)

    def backup(self, to: PathLike) -> Path:
        """Write the catalog, threads, keys and uploads into a new folder, and return it."""
        backups.back_up(self.catalog, self.scope, self.settings.upload_folder, target := _local(to))
        return target

    def restore(self, backup: PathLike, *, set_aside: PathLike | None = None) -> Path | None:
        """Make the library what the backup holds. What it held is first backed up itself; returns where, if so."""
        usual = self.settings.library / f"before-restore-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
        kept = _local(set_aside or usual)
        replaced = [*generations.active(self.catalog).values(), *generations.idle(self.catalog)]
        was_in_use = backups.restore(self.catalog, self.scope, self.settings.upload_folder, _local(backup), kept)
        for generation in replaced:
            try_drop(self._vectors, generation)
        self._sync_vectors()
        return kept if was_in_use else None

    def indexed_channels(self) -> list[str]:
        active = generations.active(self.catalog)
        return videos.channels_in(self.catalog, self.scope, [name for name in self._channels if name in active])

    def warm_up(self) -> None:
        """Load the models and indexes that a text search needs, so that the first one is as quick as the rest."""
        self._searcher.warm_up()

    def channel_names(self, channels: str | Iterable[str]) -> list[str]:
        """As the library spells them. One that it does not know is refused."""
        return channel_names(channels, self._channels)

    def _with(self, scope: Scope) -> Self:
        view = copy.copy(self)
        view.scope = scope
        return view

    def _pipeline(self, settings: Settings, scope: Scope) -> Pipeline:
        return Pipeline(self.catalog, self._vectors, self.engine, self._models, settings, scope)

    def _reindexer(self) -> Reindexer:
        return Reindexer(self.catalog, self._vectors, self.engine, self._models, self.settings, self.scope)

    def _sync_vectors(self) -> None:
        for generation in generations.active(self.catalog).values():
            try_sync(self._vectors, generation)


def _local(path: PathLike) -> Path:
    (place,) = canonical_roots([path])
    if is_remote(place):
        raise UsageError("a backup is a folder on a disk. Copy it to or from S3 with your own tools.")
    return place
