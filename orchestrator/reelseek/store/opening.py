"""The catalog and the vector index that the settings choose. A server's client is imported only when it is used."""

import contextlib

from reelseek.settings import Settings
from reelseek.store.catalog import recipes
from reelseek.store.catalog.database import Catalog
from reelseek.store.catalog.sqlite import FILE, SqliteCatalog
from reelseek.store.vectors.embedded import EmbeddedIndex
from reelseek.store.vectors.protocol import VectorIndex


def exists(settings: Settings) -> bool:
    """False where opening the catalog would create a library's folder. Whoever names a database has made it."""
    return settings.database_url is not None or (settings.library / FILE).exists()


def connect_catalog(settings: Settings) -> Catalog:
    """As it is: it may hold no library yet."""
    if settings.database_url is None:
        return SqliteCatalog(settings.library)
    from reelseek.store.catalog.postgres import PostgresCatalog

    return PostgresCatalog(settings.database_url.get_secret_value(), deadline_s=settings.deadline_s)


def open_catalog(settings: Settings) -> Catalog:
    catalog = connect_catalog(settings)
    catalog.migrate()
    return catalog


def with_recipe(settings: Settings) -> Settings:
    """With the models of the library, if there is one, wherever the settings name none."""
    if not exists(settings):
        return settings
    with contextlib.closing(open_catalog(settings)) as catalog:
        recipe = recipes.current(catalog)
    return settings.model_copy(update={name: recipe[name] for name in recipe.keys() - settings.model_fields_set})


def open_index(catalog: Catalog, settings: Settings) -> VectorIndex:
    if settings.milvus_uri is None:
        return EmbeddedIndex(catalog, settings.library / "index")
    from reelseek.store.vectors.milvus.index import MilvusIndex
    from reelseek.store.vectors.milvus.server import Server

    return MilvusIndex(catalog, Server.chosen_by(settings), ef=settings.milvus_ef)
