"""Re-indexing: building a generation beside the one that answers, and switching between them in one step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog import evidence, generations, progress, recipes
from reelseek.store.catalog.database import reading, writing
from reelseek.store.catalog.progress import TEXT, Unit
from reelseek.store.catalog.recipes import Recipe
from reelseek.store.catalog.schema import work
from reelseek.types import Encoder, Generation, Reference


@dataclass(frozen=True)
class Switch:
    """One channel, from one generation to another."""

    old: Generation
    new: Generation
    embeds_text: bool
    digest: str | None
    """What a unit of the new generation must have been made with. In a rollback, any unit will do."""

    @property
    def channel(self) -> str:
        return self.old.channel

    @property
    def is_rollback(self) -> bool:
        return self.digest is None

    @property
    def can_carry_over(self) -> bool:
        """Whether the old vectors can be searched among the new, as when only the sampling changes."""
        return not self.embeds_text and self.old.encoder.fingerprint == self.new.encoder.fingerprint


@writing
def begin(connection: Connection, channel: str, encoder: Encoder, reference: Reference, recipe: Recipe) -> Generation:
    generation = generations.begin_next(connection, channel, encoder, reference)
    if recipe:
        recipes.replace(connection, channel, generation.id, recipe)
    return generation


@reading
def lacking(connection: Connection, switch: Switch) -> set[int]:
    """The videos that the old generation can find, and the new one not yet."""
    having = progress.covered(connection, switch.channel, TEXT if switch.embeds_text else switch.old.id)
    made_with = {} if switch.digest is None else {"digest": switch.digest}
    return having - progress.covered(connection, switch.channel, switch.new.id, **made_with)


@writing
def complete(connection: Connection, switches: Sequence[Switch], carried: Mapping[Switch, set[int]]) -> bool:
    """Switch them all, with the old vectors of the `carried` videos. False, with no switch, if more have come in."""
    left = {switch: lacking(connection, switch) for switch in switches}
    if any(keys - carried[switch] for switch, keys in left.items()):
        return False
    for switch, keys in left.items():
        generations.switch(connection, switch.new, back=switch.is_rollback)
        if not switch.embeds_text:
            built = progress.covered(connection, switch.channel, switch.new.id)
            progress.mark(connection, switch.channel, built, "done")
        for key in keys:
            _carry_over(connection, switch, key)
    return True


def _carry_over(connection: Connection, switch: Switch, key: int) -> None:
    """The unit keeps its old digest, so the next `index` of the video samples it anew."""
    evidence.put_segments(connection, switch.new.id, key, evidence.segments_of(connection, switch.old.id, key))
    own = sql.select(work.c.fingerprint, work.c.digest).filter_by(video=key, generation=switch.old.id)
    progress.record(connection, Unit(key, switch.channel, switch.new.id, *connection.execute(own).one()))
    progress.mark(connection, switch.channel, [key], "pending")
