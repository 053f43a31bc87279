"""One channel in the catalog: what is left to do for a video, and storing it, a transaction for each stage."""

import contextlib
import copy
import threading
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from reelseek.channels.protocol import Channel, Derived, Reached, Source, Stored, TextChannel
from reelseek.engine.protocol import Engine, require
from reelseek.errors import InputError, ModelError, ReelseekError
from reelseek.ingest.identify import CHANGED
from reelseek.ingest.tasks import Embedded, Extracted, Product, Target, Task, perform
from reelseek.settings import Settings
from reelseek.store import evidence, files, generations, progress, videos
from reelseek.store.catalog import Catalog
from reelseek.store.progress import TEXT, Unit
from reelseek.text import has_meaning
from reelseek.types import Encoder, Generation


class _SupersededError(Exception):
    """While a video was being worked on, a re-index switched the generation, or its metadata was edited."""


class Stages:
    """A text channel has two stages, extracting and embedding. A vector channel has one."""

    def __init__(self, catalog: Catalog, engine: Engine, channel: Channel, settings: Settings) -> None:
        self._catalog, self._engine, self.channel, self._settings = catalog, engine, channel, settings
        self._lock = threading.Lock()
        self._target: Target | None = None
        self._finished: set[Unit] = set()
        with catalog.read() as connection:
            self.generation = generations.active(connection).get(channel.name)

    def check_model(self) -> None:
        """Refuse, before any work, a model that is asked for and is not the library's."""
        own, named = self.generation and self.generation.encoder, self._settings.named_encoder(self.channel.medium)
        if own and named and named != own.model and self._engine.describe(named).fingerprint != own.fingerprint:
            raise ModelError(
                f"the library's {self.channel.name} channel was built with {own.model}, and vectors from "
                f"{named} cannot be compared with those. Unset the model, or change to it with `reelseek reindex`."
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

    def task(self, source: Source) -> Task:
        if not isinstance(self.channel, TextChannel):
            return Task(source)
        if (unit := _extraction(self.channel, source)) not in self._finished:
            return Task(self._with_stored(source), unit)
        return self._embedding_task(source)

    def target(self) -> Target:
        """The generation to write to, made on first use."""
        with self._lock:
            if self.generation is None:
                medium = self.channel.medium
                with self._catalog.read() as connection:
                    shared = generations.encoder_of(connection, medium)
                model = self._settings.named_encoder(medium) or (
                    shared.model if shared else self._settings.encoder(medium)
                )
                encoder, reference = suited(self._engine, model, self.channel), self._engine.reference(model)
                with self._catalog.write() as connection:
                    self.generation = generations.begin(connection, self.channel.name, encoder, reference)
            if self._target is None or self._target.generation != self.generation:
                require(self._engine, self.generation.encoder)
                with self._catalog.read() as connection:
                    self._target = Target(self.generation, generations.captions(connection, self.generation))
            return self._target

    def run(self, source: Source, reached: Reached) -> None:
        self.store(source, perform(self.task(source), self.channel, self._engine, self.target, reached), reached)

    def store(self, source: Source, products: Iterable[Product], reached: Reached) -> None:
        try:
            for product in products:
                if isinstance(product, Extracted):
                    self._put_text(source, product)
                else:
                    self._put_vectors(source, product)
        except _SupersededError:
            with self._catalog.read() as connection:
                content = files.contents(connection, [source.key]).get(source.key)
            self.run(copy.replace(source, supplied=content.given) if content else source, reached)

    def fail(self, key: int, error: ReelseekError) -> None:
        with self._catalog.write() as connection:
            progress.mark(connection, self.channel.name, files.contents(connection, [key]), "failed", str(error))

    def _is_due(self, source: Source) -> bool:
        if isinstance(self.channel, TextChannel):
            try:
                if _extraction(self.channel, source) not in self._finished:
                    return True
            except InputError:  # a sidecar that cannot be read: running the stage reports it
                return True
        elif not self.channel.applies(source.media):
            return False
        return not self.generation or self._embedding(self.generation, source) not in self._finished

    def _embedding(self, generation: Generation, source: Source) -> Unit:
        return Unit(source.key, self.channel.name, generation.id, generation.encoder.fingerprint, digest(self.channel))

    def _embedding_task(self, source: Source) -> Task:
        with self._catalog.read() as connection:
            return Task(source, texts=list(evidence.texts(connection, source.key, self.channel.name).values()))

    def _with_stored(self, source: Source) -> Source:
        if not isinstance(self.channel, Derived):
            return source
        with self._catalog.read() as connection:
            for other in self.channel.made_from:
                if _extraction(other, source) not in progress.finished(connection, other.name, [source.key]):
                    raise InputError(f"its {self.channel.name} waits for its {other.name} channel to succeed.")
            video = videos.by_key(connection, [source.key])[source.key]
            lines = {one.name: videos.transcript(connection, source.key, one.name) for one in self.channel.made_from}
        return copy.replace(source, stored=Stored(video.language, video.metadata, lines))

    def _put_text(self, source: Source, made: Extracted) -> None:
        with self._commit(source, made.unit) as connection:
            evidence.put_text(connection, source.key, self.channel.name, made.text)
            if made.text.metadata is not None:
                if files.contents(connection, [source.key])[source.key].given != source.supplied:
                    raise _SupersededError
                videos.set_metadata(connection, source.key, made.text.metadata)
        self._finished.add(made.unit)

    def _put_vectors(self, source: Source, made: Embedded) -> None:
        generation, found = made.generation, made.found
        with self._commit(source, self._embedding(generation, source)) as connection:
            self._check(connection, generation)
            if isinstance(found, list):
                evidence.put_segments(connection, generation.id, source.key, found)
                return
            stored = evidence.texts(connection, source.key, self.channel.name)
            texts = {key: text for key, text in stored.items() if has_meaning(text)}
            if not found.keys() >= set(texts.values()):
                raise InputError("another process stored new text for it meanwhile. Run the command again.")
            evidence.put_vectors(connection, generation.id, source.key, list(texts), [found[t] for t in texts.values()])

    def _check(self, connection: Connection, generation: Generation) -> None:
        if (active := generations.active(connection)[self.channel.name]) != generation:
            self.generation = active
            raise _SupersededError

    def _mark(self, connection: Connection, unit: Unit) -> None:
        progress.mark(connection, unit.channel, [unit.video], "pending" if unit.generation == TEXT else "done")

    @contextlib.contextmanager
    def _commit(self, source: Source, unit: Unit) -> Iterator[Connection]:
        reads_file = unit.generation == TEXT or not isinstance(self.channel, TextChannel)
        now = reads_file and files.File.now(source.paths[0])  # out here, since it may take a call to remote storage
        with self._catalog.write() as connection:
            content = files.contents(connection, [source.key]).get(source.key)
            if content is None:
                raise InputError("it was removed from the library while it was being indexed.")
            if reads_file and now not in content.files:
                raise InputError(CHANGED)
            yield connection
            progress.record(connection, unit)
            self._mark(connection, unit)


class NextStages(Stages):
    """Embeds into a generation that answers no search yet. It extracts nothing, and changes no video's state."""

    def __init__(
        self, catalog: Catalog, engine: Engine, channel: Channel, settings: Settings, into: Generation
    ) -> None:
        super().__init__(catalog, engine, channel, settings)
        self.generation = into

    def task(self, source: Source) -> Task:
        return self._embedding_task(source) if isinstance(self.channel, TextChannel) else Task(source)

    def fail(self, key: int, error: ReelseekError) -> None:
        pass

    def _check(self, connection: Connection, generation: Generation) -> None:
        pass

    def _mark(self, connection: Connection, unit: Unit) -> None:
        pass


def suited(engine: Engine, model: str, channel: Channel) -> Encoder:
    if (encoder := engine.describe(model)).medium != channel.medium:
        raise ModelError(f"{model} cannot embed what the {channel.name} channel finds.")
    return encoder


def digest(channel: Channel) -> str:
    """Of a unit that embeds. Storing new text drops that unit, so it need not follow a text channel's passages."""
    return "" if isinstance(channel, TextChannel) else channel.recipe


def _extraction(channel: TextChannel, source: Source) -> Unit:
    return Unit(source.key, channel.name, TEXT, channel.recipe, channel.digest(source))
