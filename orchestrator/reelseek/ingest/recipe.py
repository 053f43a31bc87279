"""A library's recipe as settings. Commands follow it, and only a re-index changes it."""

import logging

from reelseek.settings import Settings
from reelseek.store.catalog import recipes
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.recipes import Recipe

_log = logging.getLogger(__name__)


def following_recipe(catalog: Catalog, settings: Settings) -> Settings:
    """The settings with the library's own models and sampling. Those that disagree are named in one warning."""
    recipe = recipes.current(catalog)
    if disagreeing := changes_asked(recipe, settings):
        kept = ", ".join(f"{name} {recipe[name]}" for name in disagreeing)
        asked = ", ".join(map(str, disagreeing.values()))
        _log.warning(
            "The library was built with %s, and keeps to that. `reelseek reindex` changes it to %s.", kept, asked
        )
    return settings.model_copy(update=recipe)


def changes_asked(recipe: Recipe, settings: Settings) -> Recipe:
    """The settings that were given and differ from the recipe. A default asks for nothing."""
    given = {name: getattr(settings, name) for name in recipe if name in settings.model_fields_set}
    return {name: value for name, value in given.items() if value is not None and value != recipe[name]}
