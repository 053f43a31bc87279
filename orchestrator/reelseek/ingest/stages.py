"""One channel's work on one video: what is left of it, and doing it, a transaction for each stage."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection

from reelseek.channels.protocol import Channel, Derived, Reached, Source, Stored, TextChannel
from reelseek.engine.protocol import Engine, require
from reelseek.errors import InputError, ModelError
from reelseek.ingest.identify import CHANGED
from reelseek.store import evidence, files, generations, progress, videos
from reelseek.store.catalog import Catalog
from reelseek.store.progress import TEXT, Unit
from reelseek.text import has_meaning
from reelseek.types import Floats, Generation

_PASSAGES_AT_ONCE = 256


class Stages:
    """A text channel has two stages, extracting and embedding. A vector channel has one."""

    def __init__(self, catalog: Catalog, engine: Engine, channel: Channel, *, model: str | None, default: str) -> None:
        """`model` is the one asked for, if any. Otherwise the library keeps its own, and a new one gets `default`."""
        self._catalog, self._engine, self.channel = catalog, engine, channel
        self._lock = threading.Lock()
        self._captions: Floats | None = None
        self._finished: set[Unit] = set()
        with catalog.read() as connection:
            self.generation = generations.active(connection).get(channel.name)
        self._model = model or (self.generation.encoder.model if self.generation else default)

    def check_model(self) -> None:
        """Refuse, before any work, a model that is not the library's."""
        own = self.generation and self.generation.encoder
        if own and self._model != own.model and self._engine.describe(self._model).fingerprint != own.fingerprint:
            raise ModelError(
                f"the library's {self.channel.name} channel was built with {own.model}, and vectors from "
                f"{self._model} cannot be compared with those. Unset the model, or use a new library."
            )

    def left_to_do(self, sources: list[Source]) -> list[Source]:
        """The sources with a stage to run. They are marked pending, and the others done."""
        keys = [source.key for source in sources]
        with self._catalog.read() as connection:
            self._finished = progress.finished(connection, self.channel.name, keys)
            statuses = progress.statuses(connection, self.channel.name, keys)
        due = {source.key for source in sources if self._is_due(source)}
        stale = [key for key in keys if statuses.get(key) != ("pending" if key in due else "done")]
        if stale:
            with self._catalog.write() as connection:
                progress.mark(connection, self.channel.name, due.intersection(stale), "pending")
                progress.mark(connection, self.channel.name, set(stale) - due, "done")
        return [source for source in sources if source.key in due]

    def run(self, source: Source, reached: Reached) -> None:
        if isinstance(self.channel, TextChannel):
            self._extract(self.channel, source, reached)
            self._embed_passages(source, reached)
            return
        generation, captions = self._begin()
        segments = list(self.channel.embed(source, generation.encoder, captions, reached))
        with self._commit(source, self._embedding(generation, source)) as connection:
            evidence.put_segments(connection, generation.id, source.key, segments)

    def _is_due(self, source: Source) -> bool:
        if isinstance(self.channel, TextChannel):
            try:
                if self._extraction(self.channel, source) not in self._finished:
                    return True
            except InputError:  # a sidecar that cannot be read: running the stage reports it
                return True
        elif not self.channel.applies(source.media):
            return False
        return not self.generation or self._embedding(self.generation, source) not in self._finished

    def _extraction(self, channel: TextChannel, source: Source) -> Unit:
        return Unit(source.key, channel.name, TEXT, channel.recipe, channel.digest(source))

    def _embedding(self, generation: Generation, source: Source) -> Unit:
        # Storing new text drops this unit, so for a text channel the digest need not follow the passages.
        digest = "" if isinstance(self.channel, TextChannel) else self.channel.recipe
        return Unit(source.key, self.channel.name, generation.id, generation.encoder.fingerprint, digest)

    def _extract(self, channel: TextChannel, source: Source, reached: Reached) -> None:
        unit = self._extraction(channel, source)
        if unit not in self._finished:
            text = channel.extract(self._with_stored(source), reached)
            with self._commit(source, unit) as connection:
                evidence.put_text(connection, source.key, channel.name, text)
                if text.metadata is not None:
                    videos.set_metadata(connection, source.key, text.metadata)

    def _with_stored(self, source: Source) -> Source:
        if not isinstance(self.channel, Derived):
            return source
        with self._catalog.read() as connection:
            for other in self.channel.made_from:
                if self._extraction(other, source) not in progress.finished(connection, other.name, [source.key]):
                    raise InputError(f"its {self.channel.name} waits for its {other.name} channel to succeed.")
            video = videos.by_key(connection, [source.key])[source.key]
            lines = {one.name: videos.transcript(connection, source.key, one.name) for one in self.channel.made_from}
        return replace(source, stored=Stored(video.language, video.metadata, lines))

    def _embed_passages(self, source: Source, reached: Reached) -> None:
        generation, _ = self._begin()
        with self._catalog.read() as connection:
            texts = evidence.texts(connection, source.key, self.channel.name)
        keys = [key for key, text in texts.items() if has_meaning(text)]
        vectors: list[Floats] = []
        for at in range(0, len(keys), _PASSAGES_AT_ONCE):
            batch = [texts[key] for key in keys[at : at + _PASSAGES_AT_ONCE]]
            vectors.extend(self._engine.embed_passages(generation.encoder.model, batch))
            reached(source.media.duration_s)
        with self._commit(source, self._embedding(generation, source)) as connection:
            if evidence.texts(connection, source.key, self.channel.name) != texts:
                raise InputError("another process stored new text for it meanwhile. Run `reelseek index` again.")
            evidence.put_vectors(connection, generation.id, source.key, keys, vectors)

    def _begin(self) -> tuple[Generation, Floats]:
        """The generation to write to, made on first use, and its reference captions."""
        with self._lock:
            if self.generation is None:
                encoder = self._engine.describe(self._model)
                if encoder.medium != self.channel.medium:
                    raise ModelError(f"{self._model} cannot embed what the {self.channel.name} channel finds.")
                reference = self._engine.reference(self._model)
                with self._catalog.write() as connection:
                    self.generation = generations.begin(connection, self.channel.name, encoder, reference)
            if self._captions is None:
                require(self._engine, self.generation.encoder)
                with self._catalog.read() as connection:
                    self._captions = generations.captions(connection, self.generation)
            return self.generation, self._captions

    @contextlib.contextmanager
    def _commit(self, source: Source, unit: Unit) -> Iterator[Connection]:
        with self._catalog.write() as connection:
            content = files.contents(connection, [source.key]).get(source.key)
            if content is None:
                raise InputError("it was removed from the library while it was being indexed.")
            if not any(file.path == source.paths[0] and file.is_intact() for file in content.files):
                raise InputError(CHANGED)
            yield connection
            progress.record(connection, unit)
            progress.mark(connection, unit.channel, [source.key], "pending" if unit.generation == TEXT else "done")
