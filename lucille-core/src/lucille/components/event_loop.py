"""An event loop on a thread of its own, for stages whose methods are `async def`."""

import asyncio
import contextlib
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class EventLoopThread:
    """Runs functions on one event loop for as long as a stage lives, so that its client can keep connections open."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="lucille-async", daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], Any]) -> Any:
        """Calls a function on the loop, and awaits its result if that is awaitable. Raises what it raises."""
        outcome: Future[Any] = Future()

        async def call() -> None:
            try:
                result = function()
                outcome.set_result(await result if inspect.isawaitable(result) else result)
            except BaseException as error:  # A SystemExit would otherwise end the loop.
                outcome.set_exception(error)

        asyncio.run_coroutine_threadsafe(call(), self.loop)
        return outcome.result()

    def close(self) -> None:
        """Cancels what still runs, and ends the thread."""
        self.loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            asyncio.set_event_loop(self.loop)
            while not self._closing.is_set():
                # A task that a stage made may raise these through the loop. Whoever awaits the task gets them too.
                with contextlib.suppress(SystemExit, KeyboardInterrupt):
                    runner.run(self._closing.wait())
