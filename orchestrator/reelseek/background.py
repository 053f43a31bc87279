"""An event loop in a thread of its own, so that clients that belong to one loop serve callers in any."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future


class Background:
    """It starts when it is first given work."""

    def __init__(self) -> None:
        self.resources = contextlib.AsyncExitStack()
        """Closed in the loop, after its last task."""
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._lock = threading.Lock()

    def start[T](self, work: Callable[[], Awaitable[T]]) -> Future[T]:
        """Cancelling the future cancels the work."""

        async def run() -> T:
            return await work()

        with self._lock:
            if self._running is None:
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, name="reelseek-background", daemon=True)
                self._running[1].start()
            return asyncio.run_coroutine_threadsafe(run(), self._running[0])

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running:
            loop, thread = running
            asyncio.run_coroutine_threadsafe(self._wind_up(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    async def _wind_up(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self.resources.aclose()
        await asyncio.get_running_loop().shutdown_asyncgens()
