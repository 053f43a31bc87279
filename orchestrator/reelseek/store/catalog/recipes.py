"""How a library was built: its models and its sampling, by the names of their settings."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection

from reelseek.store.catalog import generations
from reelseek.store.catalog.database import bookkeeping, reading
from reelseek.store.catalog.progress import TEXT
from reelseek.store.catalog.schema import recipes
from reelseek.store.catalog.statements import upsert
from reelseek.types import Generation

type Recipe = Mapping[str, Any]


@reading
def current(connection: Connection) -> Recipe:
    """A setting enters it when the first video has been made with it."""
    active = generations.active(connection).values()
    recipe = {f"{generation.encoder.medium}_model": generation.encoder.model for generation in active}
    in_use = recipes.c.generation.in_([TEXT, *(generation.id for generation in active)])
    for settings in connection.scalars(sql.select(recipes.c.settings).where(in_use)):
        recipe |= settings
    return recipe


@reading
def of_generation(connection: Connection, generation: Generation) -> Recipe:
    return connection.scalar(sql.select(recipes.c.settings).where(recipes.c.generation == generation.id)) or {}


@bookkeeping
def replace(connection: Connection, channel: str, generation: int, settings: Recipe) -> None:
    upsert(connection, recipes, [{"channel": channel, "generation": generation, "settings": dict(settings)}])


def record_first(connection: Connection, channel: str, generation: int, settings: Recipe) -> None:
    """Does nothing where the channel has a recipe already."""
    own = sql.select(recipes.c.channel).filter_by(channel=channel, generation=generation)
    if settings and not connection.scalar(own):
        replace(connection, channel, generation, settings)
