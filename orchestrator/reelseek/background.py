"""An event loop in a thread of its own, so that clients that belong to one loop serve callers in any."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Background:
    def __init__(self) -> None:
        self.resources = contextlib.AsyncExitStack()
        """Closed in the loop, after its last task."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="reelseek-background", daemon=True)
        self._thread.start()

    def start(self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        """Cancelling the future cancels the work."""

        async def run() -> T:
            return await work()

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def close(self) -> None:
        self.start(self._wind_up).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _wind_up(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self.resources.aclose()
        await self._loop.shutdown_asyncgens()
