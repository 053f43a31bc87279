"""The catalog and the vector index that the settings choose."""

from reelseek.settings import Settings
from reelseek.store.catalog import FILE, Catalog
from reelseek.store.embedded_index import EmbeddedIndex
from reelseek.store.vector_index import VectorIndex


def exists(settings: Settings) -> bool:
    """False where opening the catalog would create a library's folder."""
    return (settings.library / FILE).exists()


def open_catalog(settings: Settings) -> Catalog:
    return Catalog(settings.library)


def open_index(catalog: Catalog, settings: Settings) -> VectorIndex:
    return EmbeddedIndex(catalog, settings.library / "index")
