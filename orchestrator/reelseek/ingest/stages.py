"""One channel in the catalog: what is left to do for a video, and storing it, a transaction for each stage."""

import copy
import threading
from collections.abc import Iterable

from reelseek.channels.protocol import Channel, Derived, Reached, Source, Stored, TextChannel
from reelseek.engine.protocol import Engine, require
from reelseek.errors import InputError, ModelError, ReelseekError
from reelseek.ingest.tasks import Embedded, Extracted, Product, Target, Task, perform
from reelseek.settings import Settings
from reelseek.store.catalog import evidence, files, generations, progress, units
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.progress import TEXT, Unit
from reelseek.types import Encoder, Generation


class Stages:
    """A text channel has two stages, extracting and embedding. A vector channel has one."""

    _answers_searches = True

    def __init__(self, catalog: Catalog, engine: Engine, channel: Channel, settings: Settings) -> None:
        """`settings` have the library's recipe."""
        self._catalog, self._engine, self.channel, self._settings = catalog, engine, channel, settings
        self._lock = threading.Lock()
        self._target: Target | None = None
        self._finished: set[Unit] = set()
        self.generation = generations.active(catalog).get(channel.name)

    def left_to_do(self, sources: list[Source]) -> list[Source]:
        """The sources with a stage to run. They are marked pending, and the others done."""
        name, keys = self.channel.name, {source.key for source in sources}
        self._finished = progress.finished(self._catalog, name, keys)
        statuses = progress.statuses(self._catalog, name, keys)
        due = {source.key for source in sources if self._is_due(source)}
        if now_pending := [key for key in due if statuses.get(key) != "pending"]:
            progress.mark(self._catalog, name, now_pending, "pending")
        if now_done := [key for key in keys - due if statuses.get(key) != "done"]:
            progress.mark(self._catalog, name, now_done, "done")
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
                model = self._settings.encoder(self.channel.medium)
                encoder, reference = suited(self._engine, model, self.channel), self._engine.reference(model)
                self.generation = generations.begin(self._catalog, self.channel.name, encoder, reference)
            if self._target is None or self._target.generation != self.generation:
                require(self._engine, self.generation.encoder)
                self._target = Target(self.generation, generations.captions(self._catalog, self.generation))
            return self._target

    def run(self, source: Source, reached: Reached) -> None:
        self.store(source, perform(self.task(source), self.channel, self._engine, self.target, reached), reached)

    def store(self, source: Source, products: Iterable[Product], reached: Reached) -> None:
        try:
            for product in products:
                if isinstance(product, Extracted):
                    self._store_text(source, product)
                else:
                    self._store_vectors(source, product)
        except units.SupersededError:
            self.generation = generations.active(self._catalog).get(self.channel.name)
            content = files.contents(self._catalog, [source.key]).get(source.key)
            self.run(copy.replace(source, supplied=content.given) if content else source, reached)

    def fail(self, key: int, error: ReelseekError) -> None:
        if self._answers_searches:
            progress.mark(self._catalog, self.channel.name, [key], "failed", str(error))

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
        return Task(source, texts=list(evidence.texts(self._catalog, source.key, self.channel.name).values()))

    def _with_stored(self, source: Source) -> Source:
        if not isinstance(self.channel, Derived):
            return source
        for other in self.channel.made_from:
            if _extraction(other, source) not in progress.finished(self._catalog, other.name, [source.key]):
                raise InputError(f"its {self.channel.name} waits for its {other.name} channel to succeed.")
        video, lines = units.stored_text(self._catalog, source.key, [other.name for other in self.channel.made_from])
        return copy.replace(source, stored=Stored(video.language, video.metadata, lines))

    def _store_text(self, source: Source, made: Extracted) -> None:
        recipe = self.channel.settings
        units.store_text(self._catalog, made.unit, _reading(source), made.text, supplied=source.supplied, recipe=recipe)
        self._finished.add(made.unit)

    def _store_vectors(self, source: Source, made: Embedded) -> None:
        unit, is_active = self._embedding(made.generation, source), self._answers_searches
        if isinstance(made.found, list):
            recipe = self.channel.settings
            units.store_segments(self._catalog, unit, _reading(source), made.found, recipe=recipe, is_active=is_active)
        else:
            units.store_vectors(self._catalog, unit, made.found, is_active=is_active)


class NextStages(Stages):
    """Embeds into a generation that answers no search yet. It extracts nothing, and changes no video's state."""

    _answers_searches = False

    def __init__(
        self, catalog: Catalog, engine: Engine, channel: Channel, settings: Settings, into: Generation
    ) -> None:
        super().__init__(catalog, engine, channel, settings)
        self.generation = into

    def task(self, source: Source) -> Task:
        return self._embedding_task(source) if isinstance(self.channel, TextChannel) else Task(source)


def suited(engine: Engine, model: str, channel: Channel) -> Encoder:
    if (encoder := engine.describe(model)).medium != channel.medium:
        raise ModelError(f"{model} cannot embed what the {channel.name} channel finds.")
    return encoder


def digest(channel: Channel) -> str:
    """Of a unit that embeds. Storing new text drops that unit, so it need not follow a text channel's passages."""
    return "" if isinstance(channel, TextChannel) else channel.recipe


def _extraction(channel: TextChannel, source: Source) -> Unit:
    return Unit(source.key, channel.name, TEXT, channel.recipe, channel.digest(source))


def _reading(source: Source) -> units.Reading:
    """Taken before the transaction, since it may need a call to remote storage."""
    return units.Reading(source.content, files.File.now(source.paths[0]))
