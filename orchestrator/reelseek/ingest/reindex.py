"""Changing a library's recipe: building new generations while the old ones answer, and switching in one step."""

import copy
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reelseek.channels.lineup import lineup
from reelseek.channels.protocol import Channel, Reached, Source, TextChannel
from reelseek.core.scope import Scope
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError, NotFoundError, ReelseekError
from reelseek.ingest.cluster import open_runner
from reelseek.ingest.estimate import estimate_s
from reelseek.ingest.recipe import changes_asked
from reelseek.ingest.runs import Runner, failures
from reelseek.ingest.sources import sources_of
from reelseek.ingest.stages import NextStages, Stages, digest, suited
from reelseek.ingest.tasks import Target, perform
from reelseek.ingest.workers import Progress
from reelseek.llm.client import LanguageModels
from reelseek.settings import Settings
from reelseek.store.catalog import files, generations, recipes, switching, videos
from reelseek.store.catalog import progress as state
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.recipes import Recipe
from reelseek.store.catalog.switching import Switch
from reelseek.store.vectors.protocol import VectorIndex
from reelseek.types import Change, Encoder, Failure, Generation, Reindexed

_TEXT_TRIES = 3
_MISSING = "it is missing or has changed. Put it back and index it, or forget it with `reelseek remove`."

type _Failed = dict[Switch, dict[int, ReelseekError]]
"""Why each video that could not be done was not."""


@dataclass(frozen=True)
class Reindexer:
    catalog: Catalog
    vectors: VectorIndex
    engine: Engine
    models: LanguageModels
    settings: Settings
    scope: Scope

    def __post_init__(self) -> None:
        self.scope.require_every_video()
        self.scope.require_write()

    def plan(self) -> Reindexed:
        """Stores nothing."""
        wanted, changes = self._wanted(), []
        for channel, old, encoder in self._changed(wanted):
            new = generations.unfinished(self.catalog, channel.name, encoder)
            switch = _forward(channel, old, new or copy.replace(old, id=-1, encoder=encoder))
            stages = NextStages(self.catalog, self.engine, channel, wanted, switch.new)
            target = Target(switch.new, self.engine.reference(encoder.model).captions)
            sources = self._sources(channel, switching.lacking(self.catalog, switch))
            changes.append(self._estimated(self._change(switch), stages, target, sources))
        if redone := self._transcripts(wanted):
            change, speech, sources = redone
            changes.append(self._estimated(change, speech, speech.target(), sources))
        return Reindexed(changes, switched=False, failed=[])

    def forward(self, ray: str | None, progress: Progress) -> Reindexed:
        with self.catalog.exclusive("reindex"), open_runner(ray, wanted := self._wanted()) as runner:
            building = {}
            for channel, old, encoder in list(self._changed(wanted)):
                reference = self.engine.reference(encoder.model)
                new = switching.begin(self.catalog, channel.name, encoder, reference, _sampling(channel))
                building[_forward(channel, old, new)] = NextStages(self.catalog, self.engine, channel, wanted, new)
            done = self._build_and_switch(building, runner, progress)
            if building and not done.switched:
                return done
            self._follow_renamed_models(wanted)
            return self._transcribe_again(wanted, done, runner, progress)

    def back(self, ray: str | None, progress: Progress) -> Reindexed:
        """Videos that came since the switch are first embedded by the old model."""
        with self.catalog.exclusive("reindex"):
            active, earlier = generations.active(self.catalog), generations.last_replaced(self.catalog)
            if not earlier:
                raise NotFoundError("there is no earlier generation to go back to.")
            recipe = dict(recipes.current(self.catalog))
            for generation in earlier:
                recipe |= recipes.of_generation(self.catalog, generation)
            settings = self.settings.model_copy(update=recipe)
            channels, building = self._channels(settings), {}
            for generation in earlier:
                channel = channels[generation.channel]
                switch = Switch(active[channel.name], generation, isinstance(channel, TextChannel), digest=None)
                building[switch] = NextStages(self.catalog, self.engine, channel, settings, generation)
            with open_runner(ray, settings) as runner:
                return self._build_and_switch(building, runner, progress)

    def drop(self) -> list[Generation]:
        with self.catalog.exclusive("reindex"):
            idle = generations.idle(self.catalog)
            for generation in idle:
                self.vectors.drop(generation)  # first, since an index that is lost is made again
                generations.drop(self.catalog, generation)
        return idle

    def rebuild_vectors(self) -> dict[str, int]:
        active = generations.active(self.catalog)
        return {channel: self.vectors.rebuild(generation) for channel, generation in active.items()}

    def _wanted(self) -> Settings:
        """The library's recipe, but for the settings that were given."""
        recipe = recipes.current(self.catalog)
        return self.settings.model_copy(update={**recipe, **changes_asked(recipe, self.settings)})

    def _channels(self, settings: Settings) -> dict[str, Channel]:
        return {channel.name: channel for channel in lineup(settings, self.engine, self.models)}

    def _changed(self, wanted: Settings) -> Iterator[tuple[Channel, Generation, Encoder]]:
        active = generations.active(self.catalog)
        as_built = self._channels(self.settings.model_copy(update=recipes.current(self.catalog)))
        for name, channel in self._channels(wanted).items():
            if old := active.get(name):
                encoder = suited(self.engine, wanted.encoder(channel.medium), channel)
                if encoder.fingerprint != old.encoder.fingerprint or digest(channel) != digest(as_built[name]):
                    yield channel, old, encoder

    def _follow_renamed_models(self, wanted: Settings) -> None:
        for generation in generations.active(self.catalog).values():
            medium = generation.encoder.medium
            if medium and wanted.encoder(medium) != generation.encoder.model:
                generations.rename_model(self.catalog, generation, wanted.encoder(medium))

    def _transcripts(self, wanted: Settings) -> tuple[Change, Stages, list[Source]] | None:
        """Text has no generations, so another speech model replaces it video by video."""
        if "speech_model" not in self.settings.model_fields_set:
            return None
        speech = self._channels(wanted)["speech"]
        keys = state.covered(self.catalog, speech.name, state.TEXT)
        keys -= state.covered(self.catalog, speech.name, state.TEXT, fingerprint=speech.recipe)
        if not keys:
            return None
        sources = list(sources_of(self.catalog, self.scope, sorted(keys), {}).values())
        length_s = sum(source.media.duration_s for source in sources)
        change = Change(speech.name, "the transcripts", wanted.speech_model, len(sources), length_s)
        return change, Stages(self.catalog, self.engine, speech, wanted), sources

    def _transcribe_again(self, wanted: Settings, done: Reindexed, runner: Runner, progress: Progress) -> Reindexed:
        redone = self._transcripts(wanted)
        if changes_asked(recipes.current(self.catalog), wanted).get("speech_model"):
            if redone and any(source.media.has_audio for source in redone[2]):
                self.engine.describe(wanted.speech_model)  # a name that gives no model must not enter the recipe
            recipes.replace(self.catalog, "speech", state.TEXT, self._channels(wanted)["speech"].settings)
        if not redone:
            return done
        change, stages, sources = redone
        failed = failures(self.vectors, {stages: stages.left_to_do(sources)}, runner, progress)
        listed = self._listed([{key: error for _, key, error in failed}])
        return Reindexed([*done.changes, change], done.switched, done.failed + listed)

    def _build_and_switch(self, building: Mapping[Switch, Stages], runner: Runner, progress: Progress) -> Reindexed:
        """It goes round again for the videos that come in meanwhile."""
        changes = list(map(self._change, building))
        failed: _Failed = {switch: {} for switch in building}
        switched = False
        for turn in itertools.count(1) if building else ():
            self._build(building, failed, runner, progress)
            failed = {switch: self._lasting(switch, errors, turn) for switch, errors in failed.items()}
            if not all(_loses_nothing(switch, errors) for switch, errors in failed.items()):
                break
            for switch in building:
                self.vectors.sync(switch.new)
            carried = {switch: set(errors) for switch, errors in failed.items()}
            if switched := switching.complete(self.catalog, list(building), carried):
                break
        return Reindexed(changes, switched, self._listed(failed.values()))

    def _build(self, building: Mapping[Switch, Stages], failed: _Failed, runner: Runner, progress: Progress) -> None:
        """Embed what each new generation lacks, and add to `failed` what cannot be."""
        due: dict[Stages, list[Source]] = {}
        for switch, stages in building.items():
            keys = switching.lacking(self.catalog, switch) - failed[switch].keys()
            due[stages] = self._sources(stages.channel, keys)
            missing = keys - {source.key for source in due[stages]}
            failed[switch] |= dict.fromkeys(missing, InputError(_MISSING))
        switches = {stages: switch for switch, stages in building.items()}
        for stages, key, error in failures(self.vectors, due, runner, progress):
            failed[switches[stages]][key] = error

    def _lasting(self, switch: Switch, errors: Mapping[int, ReelseekError], turn: int) -> dict[int, ReelseekError]:
        """Without the videos that were removed meanwhile. Text that was replaced is tried again."""
        tries_again = switch.embeds_text and turn < _TEXT_TRIES
        left = {key: errors[key] for key in switching.lacking(self.catalog, switch) & errors.keys()}
        return {key: error for key, error in left.items() if not (tries_again and isinstance(error, InputError))}

    def _sources(self, channel: Channel, keys: Collection[int]) -> list[Source]:
        if not isinstance(channel, TextChannel):
            return list(sources_of(self.catalog, self.scope, sorted(keys), {}).values())
        contents = files.contents(self.catalog, keys)
        return [
            Source(key, (), content.media, (), {}) for key, content in contents.items()
        ]  # stored text needs no file

    def _change(self, switch: Switch) -> Change:
        left = files.contents(self.catalog, switching.lacking(self.catalog, switch)).values()
        length_s = round(sum(content.media.duration_s for content in left), 2)
        return Change(switch.channel, switch.old.encoder.model, switch.new.encoder.model, len(left), length_s)

    def _estimated(self, change: Change, stages: Stages, target: Target, sources: Sequence[Source]) -> Change:
        def work(source: Source, reached: Reached) -> Iterator[object]:
            return perform(stages.task(source), stages.channel, self.engine, lambda: target, reached)

        return copy.replace(change, estimate_s=estimate_s(sources, work))

    def _listed(self, by_channel: Collection[Mapping[int, ReelseekError]]) -> list[Failure]:
        errors = [(key, error) for errors in by_channel for key, error in errors.items()]
        found = videos.by_key(self.catalog, {key for key, _ in errors})
        listed = {Failure(found[key].path, str(error)) for key, error in errors if key in found}
        return sorted(listed, key=lambda failure: failure.path)


def _forward(channel: Channel, old: Generation, new: Generation) -> Switch:
    return Switch(old, new, isinstance(channel, TextChannel), digest(channel))


def _sampling(channel: Channel) -> Recipe:
    """The settings that belong to a generation. Those of a text channel belong to its text."""
    return {} if isinstance(channel, TextChannel) else channel.settings


def _loses_nothing(switch: Switch, errors: Mapping[int, ReelseekError]) -> bool:
    """A video whose file cannot be read may keep its old vectors, if the new generation can search them."""
    only_bad_files = all(isinstance(error, InputError) for error in errors.values())
    return not errors or (switch.can_carry_over and only_bad_files)
