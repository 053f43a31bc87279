"""The engine that the settings choose."""

from reelseek.engine.local import LocalEngine
from reelseek.engine.protocol import Engine
from reelseek.settings import Settings


def open_engine(settings: Settings) -> Engine:
    if not settings.triton_url:
        return LocalEngine(settings.model_cache, runtime=settings.runtime)
    from reelseek.engine.triton import TritonEngine  # gRPC is slow to import

    return TritonEngine(settings.triton_url, deadline_s=settings.deadline_s)
