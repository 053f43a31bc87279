"""The catalog and the vector index that the settings choose. A server's client is imported only when it is used."""

from reelseek.settings import Settings
from reelseek.store.catalog import Catalog
from reelseek.store.embedded_index import EmbeddedIndex
from reelseek.store.sqlite import FILE, SqliteCatalog
from reelseek.store.vector_index import VectorIndex


def exists(settings: Settings) -> bool:
    """False where opening the catalog would create a library's folder. Whoever names a database has made it."""
    return settings.database_url is not None or (settings.library / FILE).exists()


def connect_catalog(settings: Settings) -> Catalog:
    """As it is: it may hold no library yet."""
    if settings.database_url is None:
        return SqliteCatalog(settings.library)
    from reelseek.store.postgres import PostgresCatalog

    return PostgresCatalog(settings.database_url.get_secret_value(), deadline_s=settings.deadline_s)


def open_catalog(settings: Settings) -> Catalog:
    catalog = connect_catalog(settings)
    catalog.migrate()
    return catalog


def open_index(catalog: Catalog, settings: Settings) -> VectorIndex:
    if settings.milvus_uri is None:
        return EmbeddedIndex(catalog, settings.library / "index")
    from reelseek.store.milvus.index import MilvusIndex
    from reelseek.store.milvus.server import Server

    return MilvusIndex(catalog, Server.chosen_by(settings), ef=settings.milvus_ef)
