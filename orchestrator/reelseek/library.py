"""The Python API. Every other interface is a shell around it."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection

from reelseek.agents.assistant import Assistant
from reelseek.channels.description import as_edits
from reelseek.channels.lineup import channel_names, lineup
from reelseek.channels.protocol import Channel
from reelseek.engine.opening import open_engine
from reelseek.engine.protocol import Engine
from reelseek.errors import NotFoundError, UsageError
from reelseek.ingest import pipeline
from reelseek.ingest.cluster import on_ray
from reelseek.ingest.discovery import discover
from reelseek.ingest.reindex import Reindexer
from reelseek.ingest.runs import Runner, failures, here
from reelseek.ingest.stages import Stages
from reelseek.ingest.workers import Progress, unwatched
from reelseek.llm.client import LanguageModels
from reelseek.media.original import Original
from reelseek.media.textfiles import read_bytes
from reelseek.places import canonical, canonical_roots, is_remote, lies_within
from reelseek.replies import Listener, Reply, Threads, Turn
from reelseek.retrieval.query import GroupBy, Query
from reelseek.retrieval.searcher import Searcher
from reelseek.retrieval.stopwatch import Stopwatch
from reelseek.settings import Settings, load_settings
from reelseek.store import files, generations, jobs, uploads, videos
from reelseek.store.opening import open_catalog, open_index
from reelseek.store.vector_index import try_sync
from reelseek.types import Filter, Line, Page, Reindexed, Report, Results, Span, Video

type PathLike = str | os.PathLike[str]


class Library:
    """A searchable set of videos, kept in one folder. Threads and processes may share it."""

    def __init__(
        self, folder: PathLike | Settings | None = None, *, engine: Engine | None = None, **settings: Any
    ) -> None:
        """Open the library, or create it. `settings` override the environment and the settings file."""
        self.settings = folder if isinstance(folder, Settings) else load_settings(library=folder, **settings)
        self.engine = engine or open_engine(self.settings)
        self.catalog = open_catalog(self.settings)
        self._vectors = open_index(self.catalog, self.settings)
        self._models = LanguageModels(self.settings)
        self._channels = {channel.name: channel for channel in self._lineup()}
        self._searcher = Searcher(self.catalog, self._vectors, self.engine, self._channels, self.settings)
        self._reindexer = Reindexer(self.catalog, self._vectors, self.engine, self.settings, self._channels)
        self.assistant = Assistant(self.settings, self.catalog, self.engine, self._searcher, self._models)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._models.background.close()
        self._vectors.close()
        self.catalog.close()

    def index(
        self,
        *paths: PathLike,
        channels: str | Sequence[str] | None = None,
        manifest: PathLike | None = None,
        metadata: Mapping[str, object] | None = None,
        within: Sequence[PathLike] | None = None,
        ray: str | None = None,
        progress: Progress = unwatched,
    ) -> Report:
        """Bring the library up to date with these files and folders. A file that fails is in the report.

        `metadata` is applied to each as an edit. With `within`, links are followed only inside those folders.
        """
        wanted = self.channel_names(self.settings.channels if channels is None else channels)
        edits = as_edits(metadata or {})
        stages = self._stages([*wanted, "description"] if edits else wanted)
        found = discover(canonical_roots(paths))
        found.manifests += [canonical(manifest)] if manifest else []
        if within is not None:
            found.confine(canonical_roots(within))
        with self._runner(ray) as runner:
            return pipeline.index(self.catalog, self._vectors, stages, found, edits, runner, progress)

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
        found = self._searcher.search(request.before_rerank)
        return self.assistant.start_rerank(request, found).result() if request.rerank else found

    async def search_async(self, query: Query, stopwatch: Stopwatch | None = None) -> Results:
        """`search` for a server: it leaves the event loop free, and ends within the setting `deadline_s`."""
        query, stopwatch = self._searcher.understood(query), stopwatch or Stopwatch()
        found = await self._searcher.search_async(query.before_rerank, stopwatch)
        if query.rerank:
            found = await asyncio.wrap_future(self.assistant.start_rerank(query, found))
            stopwatch.lap("rerank")
        return found

    def ask(
        self,
        message: str,
        *,
        thread_id: str | None = None,
        video_ids: Sequence[str] | None = None,
        listener: Listener = lambda name, data: None,
    ) -> Reply:
        """One turn of a conversation. `listener` is told the results, the answer's words and then its citations."""
        picked = [video_ids] if isinstance(video_ids, str) else video_ids or ()
        turn = self.assistant.start_turn(message, thread_id, picked, listener)
        try:
            return turn.result()
        finally:
            turn.cancel()  # on Ctrl-C

    def threads(self, *, limit: int = 100, cursor: str | None = None) -> Threads:
        """Conversations, the newest first."""
        return self.assistant.threads(limit, cursor)

    def turns(self, thread_id: str) -> list[Turn]:
        return self.assistant.turns(thread_id)

    def delete_thread(self, thread_id: str) -> None:
        self.assistant.delete(thread_id)

    def videos(
        self, *, limit: int | None = None, cursor: str | None = None, newest: bool = False, failed: bool = False
    ) -> Page:
        """Videos in the order added, or the `newest` first; all unless `limit` is given, or those that `failed`."""
        with self.catalog.read() as connection:
            return videos.listed(connection, limit, cursor, newest=newest, failed=failed)

    def video(self, video: PathLike) -> Video:
        """The video with this path, this id, or an id that starts with these six or more characters."""
        with self.catalog.read() as connection:
            key = _key(connection, video)
            return videos.by_key(connection, [key])[key]

    def transcript(self, video: PathLike, *, english: bool = False) -> list[Line]:
        with self.catalog.read() as connection:
            key = _key(connection, video)
            said = videos.transcript(connection, key, "speech")
            if not (english and said) or (known := videos.by_key(connection, [key])[key]).language == "en":
                return said
            if known.channels.get("translation") != "done":
                raise NotFoundError(f"{known.title} has not been translated. Index it with the translation channel.")
            return videos.transcript(connection, key, "translation")

    def edit(self, video: PathLike, metadata: Mapping[str, object]) -> Video:
        """Set these fields, over any from files and manifests. None takes a field away."""
        with self.catalog.read() as connection:
            key = _key(connection, video)
        pipeline.edit(self.catalog, [key], as_edits(metadata))
        sources = list(pipeline.sources_of(self.catalog, [key], {}).values())
        due = {stages: stages.left_to_do(sources) for stages in self._stages(["description"])}
        list(failures(self._vectors, due, here, unwatched))  # they are among the video's errors
        return self.video(video)

    def original(self, video: PathLike) -> Original:
        """A copy of the video that is still as it was indexed."""
        with self.catalog.read() as connection:
            key = _key(connection, video)
            known, content = videos.by_key(connection, [key])[key], files.contents(connection, [key])[key]
        for file in sorted(content.files, key=lambda file: is_remote(file.path)):
            if file.is_intact():
                return Original(known.video_id, file.path, file.size, content.media)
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
        with self.catalog.write() as connection:
            conditions = [self._paths_of(connection, target) for target in targets]
            removed = [path for condition in conditions for path in files.detach(connection, condition)]
            files.drop_pathless(connection)
            jobs.delete_at(connection, removed)
            active = generations.active(connection)
        for path in filterfalse(is_remote, removed):
            uploads.discard(self.settings.upload_folder, Path(path))
        for generation in active.values():
            try_sync(self._vectors, generation)
        return removed

    def reindex(self, *, dry_run: bool = False, ray: str | None = None, progress: Progress = unwatched) -> Reindexed:
        """Change to the models and frame settings that are given. The old vectors answer until the new are whole."""
        if dry_run:
            return self._reindexer.plan()
        with self.catalog.exclusive("reindex"), self._runner(ray) as runner:
            return self._reindexer.forward(runner, progress)

    def roll_back(self, *, ray: str | None = None, progress: Progress = unwatched) -> Reindexed:
        """Undo the last re-index."""
        with self.catalog.exclusive("reindex"), self._runner(ray) as runner:
            return self._reindexer.back(runner, progress)

    def drop_old(self) -> list[tuple[str, str]]:
        """Delete the vectors that answer no search, for good. Returns each one's channel and model."""
        with self.catalog.exclusive("reindex"):
            return [(generation.channel, generation.encoder.model) for generation in self._reindexer.drop()]

    def rebuild_vectors(self) -> dict[str, int]:
        """Write the vector index again from the catalog, with no model run. Returns each channel's count of vectors."""
        with self.catalog.read() as connection:
            active = generations.active(connection)
        return {channel: self._vectors.rebuild(generation) for channel, generation in active.items()}

    def indexed_channels(self) -> list[str]:
        with self.catalog.read() as connection:
            active = generations.active(connection)
        return [name for name in self._channels if name in active]

    def warm_up(self) -> None:
        """Load the models and indexes that a text search needs, so that the first one is as quick as the rest."""
        self._searcher.warm_up()

    def _lineup(self, wanted: Sequence[str] | None = None) -> list[Channel]:
        return lineup(self.settings, self.engine, self._models, wanted)

    def _stages(self, wanted: Sequence[str]) -> list[Stages]:
        return [Stages(self.catalog, self.engine, channel, self.settings) for channel in self._lineup(wanted)]

    def _paths_of(self, connection: Connection, target: PathLike) -> ColumnElement[bool]:
        there, kept = files.under(place := canonical(target)), self.settings.upload_folder
        # Forgetting a folder that happens to hold the library must not delete the only copy of each upload.
        if kept and not lies_within(place, [kept]):
            there &= ~files.under(canonical(kept))
        return (
            there
            if os.fspath(target) and files.any_path(connection, there)
            else files.of_video(_key(connection, target))
        )

    def _runner(self, ray: str | None) -> AbstractContextManager[Runner]:
        return on_ray(ray, self.settings) if ray else nullcontext(here)

    def channel_names(self, channels: str | Iterable[str]) -> list[str]:
        """As the library spells them. One that it does not know is refused."""
        return channel_names(channels, self._channels)


def _key(connection: Connection, video: PathLike) -> int:
    name = os.fspath(video)
    keys = videos.named(connection, name, canonical(name))
    if len(keys) != 1:
        raise NotFoundError(
            f"{len(keys) or 'no'} videos in the library match {name!r}. `reelseek list` shows them all."
        )
    return keys[0]
