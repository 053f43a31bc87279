"""Building new generations while the old ones answer, and switching between them in one step."""

import copy
import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from reelseek.channels.protocol import Channel, Reached, Source, TextChannel
from reelseek.engine.protocol import Engine
from reelseek.errors import InputError, NotFoundError, ReelseekError
from reelseek.ingest.estimate import estimate_s
from reelseek.ingest.pipeline import sources_of
from reelseek.ingest.runs import Runner, failures
from reelseek.ingest.stages import NextStages, Stages, digest, suited
from reelseek.ingest.tasks import Target, perform
from reelseek.ingest.workers import Progress
from reelseek.settings import Settings
from reelseek.store import files, generations, videos
from reelseek.store import progress as state
from reelseek.store.catalog import Catalog
from reelseek.store.vector_index import VectorIndex
from reelseek.types import Change, Encoder, Failure, Generation, Reindexed

_FRAME_SETTINGS = {"frame_interval_s", "exact_frames", "video_frames"}
_TEXT_TRIES = 3
_MISSING = "it is missing or has changed. Run `reelseek index` on it when it is back."

type _Failed = dict[tuple[str, int], ReelseekError]


@dataclass(frozen=True)
class _Move:
    """One channel, from one generation to another."""

    channel: Channel
    old: Generation
    new: Generation
    back: bool = False

    def lacking(self, connection: Connection) -> set[int]:
        name = self.channel.name
        having = state.covered(connection, name, state.TEXT if isinstance(self.channel, TextChannel) else self.old.id)
        recipe = {} if self.back else {"digest": digest(self.channel)}
        return having - state.covered(connection, name, self.new.id, **recipe)


@dataclass(frozen=True)
class Reindexer:
    catalog: Catalog
    vectors: VectorIndex
    engine: Engine
    settings: Settings
    channels: Mapping[str, Channel]

    def plan(self) -> Reindexed:
        """Stores nothing."""
        changes = []
        for channel, old, encoder in self._changed():
            with self.catalog.read() as connection:
                new = generations.unfinished(connection, channel.name, encoder) or copy.replace(
                    old, id=-1, encoder=encoder
                )
            stages, move = NextStages(self.catalog, self.engine, channel, self.settings, new), _Move(channel, old, new)
            target = Target(new, self.engine.reference(encoder.model).captions)
            changes.append(
                self._estimated(self._change(move), stages, target, self._sources(channel, self._lacking(move)))
            )
        if redone := self._transcripts():
            change, speech, sources = redone
            changes.append(self._estimated(change, speech, speech.target(), sources))
        return Reindexed(changes, switched=False, failed=[])

    def forward(self, runner: Runner, progress: Progress) -> Reindexed:
        moves = []
        for channel, old, encoder in list(self._changed()):
            reference = self.engine.reference(encoder.model)
            with self.catalog.write() as connection:
                moves.append(_Move(channel, old, generations.begin_next(connection, channel.name, encoder, reference)))
        done = self._move(moves, runner, progress)
        if done.switched == bool(moves) and (redone := self._transcripts()):
            change, stages, sources = redone
            failed = failures(self.vectors, {stages: stages.left_to_do(sources)}, runner, progress)
            listed = self._listed({(change.channel, key): error for _, key, error in failed})
            return Reindexed([*done.changes, change], done.switched, done.failed + listed)
        return done

    def back(self, runner: Runner, progress: Progress) -> Reindexed:
        """Videos that came since the switch are first embedded by the old model."""
        with self.catalog.read() as connection:
            active, earlier = generations.active(connection), generations.last_replaced(connection)
        if not earlier:
            raise NotFoundError("there is no earlier generation to go back to.")
        moves = [_Move(self.channels[one.channel], active[one.channel], one, back=True) for one in earlier]
        return self._move(moves, runner, progress)

    def drop(self) -> list[Generation]:
        with self.catalog.read() as connection:
            idle = generations.idle(connection)
        for generation in idle:
            self.vectors.drop(generation)  # first, since an index that is lost is made again
            with self.catalog.write() as connection:
                generations.drop(connection, generation)
        return idle

    def _changed(self) -> Iterator[tuple[Channel, Generation, Encoder]]:
        """A setting that is not given changes nothing, whatever its default."""
        with self.catalog.read() as connection:
            active = generations.active(connection)
        for name, channel in self.channels.items():
            if old := active.get(name):
                encoder = suited(self.engine, self.settings.named_encoder(channel.medium) or old.encoder.model, channel)
                if encoder.fingerprint != old.encoder.fingerprint or self._is_recut(channel, old):
                    yield channel, old, encoder

    def _is_recut(self, channel: Channel, old: Generation) -> bool:
        """Whether frame settings are given, and some video's frames were chosen by others."""
        if channel.name != "visual" or not self.settings.model_fields_set & _FRAME_SETTINGS:
            return False
        with self.catalog.read() as connection:
            alike = state.covered(connection, channel.name, old.id, digest=digest(channel))
            return state.covered(connection, channel.name, old.id) > alike

    def _transcripts(self) -> tuple[Change, Stages, list[Source]] | None:
        """Text has no generations, so another speech model replaces it video by video."""
        if "speech_model" not in self.settings.model_fields_set:
            return None
        speech = self.channels["speech"]
        with self.catalog.read() as connection:
            keys = state.covered(connection, speech.name, state.TEXT)
            keys -= state.covered(connection, speech.name, state.TEXT, fingerprint=speech.recipe)
        if not keys:
            return None
        sources = list(sources_of(self.catalog, sorted(keys), {}).values())
        length_s = sum(source.media.duration_s for source in sources)
        change = Change(speech.name, "the transcripts", self.settings.speech_model, len(sources), length_s)
        return change, Stages(self.catalog, self.engine, speech, self.settings), sources

    def _move(self, moves: Sequence[_Move], runner: Runner, progress: Progress) -> Reindexed:
        changes = list(map(self._change, moves))
        failed: _Failed = {}
        building = {
            move: NextStages(self.catalog, self.engine, move.channel, self.settings, move.new) for move in moves
        }
        for turn in itertools.count(1) if moves else ():
            due: dict[Stages, list[Source]] = {}
            for move, stages in building.items():
                name = move.channel.name
                keys = {key for key in self._lacking(move) if (name, key) not in failed}
                due[stages] = self._sources(move.channel, keys)
                failed |= {(name, key): InputError(_MISSING) for key in keys - {source.key for source in due[stages]}}
            failed |= {
                (one.channel.name, key): error for one, key, error in failures(self.vectors, due, runner, progress)
            }
            failed = {
                (move.channel.name, key): error
                for move in moves
                for key, error in self._left(move, failed, turn).items()
            }
            if not self._may_switch(moves, failed):
                break
            for move in moves:
                self.vectors.sync(move.new)
            if self._switch(moves, failed):
                return Reindexed(changes, switched=True, failed=self._listed(failed))
        return Reindexed(changes, switched=False, failed=self._listed(failed))

    def _left(self, move: _Move, failed: _Failed, turn: int) -> dict[int, ReelseekError]:
        """Without the videos that were removed meanwhile. Text that was replaced is tried again."""
        again, name = isinstance(move.channel, TextChannel) and turn < _TEXT_TRIES, move.channel.name
        errors = {key: failed[name, key] for key in self._lacking(move) if (name, key) in failed}
        return {key: error for key, error in errors.items() if not (again and isinstance(error, InputError))}

    def _may_switch(self, moves: Sequence[_Move], failed: _Failed) -> bool:
        """A bad file is skipped. A model that fails is not, nor a disk that has taken most of the files with it."""
        with self.catalog.read() as connection:
            built = {
                move.channel.name: len(state.covered(connection, move.channel.name, move.new.id)) for move in moves
            }
        is_few = all(count <= built[name] for name, count in Counter(name for name, _ in failed).items())
        return is_few and all(isinstance(error, InputError) for error in failed.values())

    def _switch(self, moves: Sequence[_Move], failed: _Failed) -> bool:
        """False if more videos have come in."""
        with self.catalog.write() as connection:
            lacking = {move: move.lacking(connection) for move in moves}
            if any((move.channel.name, key) not in failed for move, keys in lacking.items() for key in keys):
                return False
            for move, keys in lacking.items():
                name = move.channel.name
                generations.switch(connection, move.new, back=move.back)
                if not isinstance(move.channel, TextChannel):
                    state.mark(connection, name, state.covered(connection, name, move.new.id), "done")
                for key in keys:
                    state.mark(connection, name, [key], "failed", str(failed[name, key]))
        return True

    def _lacking(self, move: _Move) -> set[int]:
        with self.catalog.read() as connection:
            return move.lacking(connection)

    def _sources(self, channel: Channel, keys: Collection[int]) -> list[Source]:
        if not isinstance(channel, TextChannel):
            return list(sources_of(self.catalog, sorted(keys), {}).values())
        with self.catalog.read() as connection:  # stored text needs no file
            return [Source(key, (), content.media, (), {}) for key, content in files.contents(connection, keys).items()]

    def _change(self, move: _Move) -> Change:
        with self.catalog.read() as connection:
            left = files.contents(connection, move.lacking(connection)).values()
        length_s = round(sum(content.media.duration_s for content in left), 2)
        return Change(move.channel.name, move.old.encoder.model, move.new.encoder.model, len(left), length_s)

    def _estimated(self, change: Change, stages: Stages, target: Target, sources: Sequence[Source]) -> Change:
        def work(source: Source, reached: Reached) -> Iterator[object]:
            return perform(stages.task(source), stages.channel, self.engine, lambda: target, reached)

        return copy.replace(change, estimate_s=estimate_s(sources, work))

    def _listed(self, failed: _Failed) -> list[Failure]:
        with self.catalog.read() as connection:
            found = videos.by_key(connection, {key for _, key in failed})
        listed = {Failure(found[key].path, str(error)) for (_, key), error in failed.items() if key in found}
        return sorted(listed, key=lambda failure: failure.path)
