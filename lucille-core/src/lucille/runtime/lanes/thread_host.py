"""Where lanes live. This module has the kind that stays in the runner's own process."""

import time
from typing import Protocol

from lucille.runtime.lanes.lane import Lane
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Failed, Order, Reporter, Sink, Stop


class Host(Protocol):
    def start(self) -> None:
        """Starts the lanes, without waiting for them."""

    def send(self, lane: int, order: Order) -> None:
        """Queues an order, without waiting."""

    def stop(self, *, abandon: bool) -> None:
        """Tells the lanes to stop, without waiting."""

    def join(self, deadline: float) -> None:
        """Waits until the lanes have stopped, and reports a failure if they have not by the deadline."""


class ThreadHost:
    """Lanes as threads of the runner. Nothing protects against a stage that hangs or crashes."""

    def __init__(self, job: LaneSpec, numbers: range, report: Reporter, sink: Sink | None) -> None:
        self._report = report
        self._lanes = [Lane(job, report, sink, number=number) for number in numbers]

    def start(self) -> None:
        for lane in self._lanes:
            lane.thread.start()

    def send(self, lane: int, order: Order) -> None:
        self._lanes[lane].put(order)

    def stop(self, *, abandon: bool) -> None:
        for lane in self._lanes:
            lane.put(Stop(abandon))

    def join(self, deadline: float) -> None:
        for lane in self._lanes:
            if lane.thread.is_alive():
                lane.thread.join(max(0, deadline - time.monotonic()))
            if lane.thread.is_alive():
                self._report(Failed("a lane did not stop in time"))
