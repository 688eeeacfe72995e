"""Lanes as threads of the runner's own process."""

import time

from lucille.runtime.lanes.lane import Lane
from lucille.runtime.lanes.progress import ProgressBoard, Step
from lucille.runtime.lanes.stage_plan import StagePlan, slots_per_lane
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Failed, Order, Runner, Sink, Stop
from lucille.runtime.protocol.survey import Errand, Survey


class ThreadHost:
    """The `Host` under `worker.processes: 0`. Nothing protects against a stage that hangs or crashes."""

    def __init__(self, spec: LaneSpec, plans: list[StagePlan], lanes: range, runner: Runner, sink: Sink | None) -> None:
        self.lanes = lanes
        self.pid: int | None = None
        self._runner = runner
        self._board = ProgressBoard(lanes, slots_per_lane(plans))
        self._lanes = {lane: Lane(spec, plans, lane, self._board.slots[lane], runner, sink) for lane in lanes}

    def start(self) -> None:
        for lane in self._lanes.values():
            lane.thread.start()

    def send(self, lane: int, order: Order | Survey | Errand) -> None:
        self._lanes[lane].put(order)

    def forget_orders(self) -> None:
        """Does nothing, as lanes that are threads never die."""

    def steps(self) -> dict[Step, float]:
        return self._board.steps()

    def stop(self, *, abandon: bool) -> None:
        for lane in self._lanes.values():
            lane.put(Stop(abandon))

    def join(self, deadline: float) -> None:
        for lane in self._lanes.values():
            if lane.thread.is_alive():
                lane.thread.join(max(0, deadline - time.monotonic()))
            if lane.thread.is_alive():
                self._runner.report(Failed("a lane did not stop in time"))
