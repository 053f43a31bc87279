"""Find the moment in a video library. Start from `Library`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reelseek.errors import InputError, ModelError, NotFoundError, ReelseekError, StorageError, UsageError

if TYPE_CHECKING:
    from reelseek.library import Library
    from reelseek.replies import Citation, Reply
    from reelseek.types import Evidence, Filter, Hit, Report, Results, Video

__all__ = [
    "Citation",
    "Evidence",
    "Filter",
    "Hit",
    "InputError",
    "Library",
    "ModelError",
    "NotFoundError",
    "ReelseekError",
    "Reply",
    "Report",
    "Results",
    "StorageError",
    "UsageError",
    "Video",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `reelseek --help` imports neither NumPy nor the database.
    if name not in __all__:
        raise AttributeError(f"module 'reelseek' has no attribute {name!r}")
    module = {"Library": "library", "Citation": "replies", "Reply": "replies"}.get(name, "types")
    return getattr(import_module(f"reelseek.{module}"), name)
