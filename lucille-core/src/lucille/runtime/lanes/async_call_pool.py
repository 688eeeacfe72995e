"""Keeps several calls of one `async def` stage in flight, each as a task."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any, cast

from lucille.components.event_loop import EventLoopThread
from lucille.components.stage import Stage, refuse_batch_result
from lucille.runtime.lanes.call_pool import Call, CallPool
from lucille.runtime.lanes.progress import THROTTLED, Slot, current_slot
from lucille.runtime.lanes.rate_limiter import SharedRateLimiter
from lucille.runtime.lanes.stage_output import check_children


class AsyncCallPool(CallPool):
    """The pool of an async stage, which is started, called and stopped on one event loop."""

    def __init__(self, stage: Stage, index: int, slots: list[Slot], wake: threading.Event) -> None:
        super().__init__(stage, index, slots, wake)
        self._thread = EventLoopThread()
        self._free_slots: asyncio.Queue[Slot] = asyncio.Queue()
        for slot in slots:
            self._free_slots.put_nowait(slot)
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        try:
            self._thread.call(self._stage.start)
        except BaseException:
            self._thread.close()
            raise

    def submit(self, call: Call) -> None:
        self._thread.loop.call_soon_threadsafe(self._create_task, call)

    def stop(self) -> None:
        self._is_closed = True
        try:
            self._thread.call(self._cancel_tasks)
            self._thread.call(self._stage.stop)
        finally:
            self._thread.close()

    def _create_task(self, call: Call) -> None:
        task = asyncio.create_task(self._work(call))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _work(self, call: Call) -> None:
        slot = await self._free_slots.get()
        if self._is_closed:
            return
        current_slot.set(slot)
        started = self._begin(call, slot)
        try:
            await self._make(call, slot)
        except BaseException as error:
            call.error = error
        self._end(call, slot, started)
        self._free_slots.put_nowait(slot)

    async def _make(self, call: Call, slot: Slot) -> None:
        children, call.more_children = call.more_children, None
        if children is None:
            if self._is_paced:
                await self._wait_for_turn(slot)
                if self._is_closed:
                    return
            stage = self._stage
            result: Any = (
                stage.process_batch(list(call.docs)) if call.is_batch else stage.process_document(call.docs[0])
            )
            if inspect.isawaitable(result):
                result = await result
            if call.is_batch:
                refuse_batch_result(result)
            if result is None:
                return
            children = _iterate(result)
        async for child in children:
            if call.add_child(child, slot):
                call.more_children = children
                return

    async def _wait_for_turn(self, slot: Slot) -> None:
        slot[THROTTLED] = True
        try:
            await asyncio.sleep(cast(SharedRateLimiter, self._stage.rate_limiter).take_turn())
        finally:
            slot[THROTTLED] = False


async def _iterate(children: Any) -> AsyncIterator[Any]:
    if isinstance(children, AsyncIterable):
        async for child in children:
            yield child
    else:
        check_children(children)
        for child in children:
            yield child
