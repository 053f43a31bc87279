"""The ways of searching that an ablation sets beside the usual one."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reelseek.errors import InputError
from reelseek.ingest.recipe import following_recipe
from reelseek.ingest.workers import Progress
from reelseek.library import Library
from reelseek.settings import load_settings
from reelseek.types import Video

_WEIGHTS = (0.5, 2)


@dataclass(frozen=True)
class Variant:
    name: str
    library: Library
    options: dict[str, Any] = field(default_factory=dict)
    """For `Library.search`."""


def by_search(library: Library, videos: Sequence[Video]) -> Iterator[Variant]:
    settings = library.settings
    indexed = {channel for video in videos for channel, status in video.channels.items() if status == "done"}
    channels = sorted(indexed.intersection(settings.search_channels or indexed))
    for channel in channels if len(channels) > 1 else ():
        yield Variant(f"{channel} alone", library, {"channels": [channel]})
        yield Variant(f"without {channel}", library, {"weights": {channel: 0}})
        yield from (Variant(f"{channel} x{weight}", library, {"weights": {channel: weight}}) for weight in _WEIGHTS)
    if settings.llm_rerank_model or settings.llm_model:
        yield Variant("not reranked" if settings.rerank else "reranked", library, {"rerank": not settings.rerank})


def by_frames(
    library: Library, videos: Sequence[Video], amounts: Sequence[float], progress: Progress
) -> Iterator[Variant]:
    """Pictures alone, embedded again in a scratch library: `amounts` are seconds a frame, or else frames a video."""
    own = following_recipe(library.catalog, library.settings)
    setting = "video_frames" if own.video_frames else "frame_interval_s"
    for amount in amounts:
        changed = load_settings(**own.model_dump() | {setting: amount})
        with tempfile.TemporaryDirectory() as folder:
            apart = changed.model_copy(update={"library": Path(folder), "database_url": None, "milvus_uri": None})
            with Library(apart, engine=library.engine) as scratch:
                report = scratch.index(
                    *(video.path for video in videos if video.width), channels="visual", progress=progress
                )
                if report.failed:
                    raise InputError(f"{report.failed[0].path}: {report.failed[0].reason}")
                name = f"{amount:g} frames a video" if own.video_frames else f"a frame in {amount:g} s"
                yield Variant(f"visual alone, {name}", scratch, {"channels": ["visual"]})
