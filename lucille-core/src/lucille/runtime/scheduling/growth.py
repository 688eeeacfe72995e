"""Watches the lanes of a pipeline without `threads`, and adds more while they are the bottleneck."""

import logging
import threading
import time
from typing import NamedTuple, Protocol

from lucille import system
from lucille.errors import describe_error
from lucille.runtime.scheduling.growth_policy import Load, WarmUp, lanes_that_fit, lanes_to_add, seconds_to_repay
from lucille.runtime.scheduling.late_lane import LateLane

log = logging.getLogger("lucille")

_LOOK_SECONDS = 0.025
_SHORT_SHARE = 0.7
_PAUSE_SECONDS = 2
_GRACE_SECONDS = 1


class Growable(Protocol):
    """What growth asks of the scheduler."""

    indexer_seconds: float
    """The time that the lanes' own indexers have taken so far."""

    def is_short_of_lanes(self) -> bool:
        """Whether work is waiting that another lane could take."""

    def process_ids(self) -> list[int]:
        """The id of each lane process."""

    def create_lane(self, number: int) -> LateLane:
        """A lane in a process of its own, not yet started."""


class _Reading(NamedTuple):
    time: float
    cpu_seconds: float
    indexer_seconds: float
    bytes_to_come: int
    """What the lanes will take once each is as large as the largest was."""


class Growth:
    """A thread that adds lanes to the first, until there are `most_lanes` or it is stopped."""

    def __init__(self, scheduler: Growable, most_lanes: int) -> None:
        self.warm_up = WarmUp()
        self._scheduler = scheduler
        self._most_lanes = most_lanes
        self._lanes = 1
        self._start_seconds = 0.0
        self._bytes_a_lane = 0
        self._lacks_memory = False
        self._why_stopped: str | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="lucille-growth", daemon=True)

    @property
    def obstacle(self) -> str | None:
        """What has kept lanes from being added, if the user can do something about that."""
        if self._why_stopped is None and self._lacks_memory:
            return f"another would come too near {system.memory_limit()}"
        return self._why_stopped

    def start(self, start_seconds: float) -> None:
        """Starts the thread. `start_seconds` is the time that the first lane needed to start."""
        self._start_seconds = start_seconds
        self._thread.start()

    def stop(self, obstacle: str | None = None) -> None:
        """Adds no more lanes. It does not wait."""
        self._why_stopped = self._why_stopped or obstacle
        self._stopped.set()

    def join(self) -> None:
        """Waits until the lanes that were still starting are gone."""
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        try:
            while self._lanes < self._most_lanes and not self._stopped.wait(_LOOK_SECONDS):
                if self._scheduler.is_short_of_lanes():
                    self._grow_if_it_pays()
        except Exception as error:
            self._give_up(describe_error(error))

    def _grow_if_it_pays(self) -> None:
        half = seconds_to_repay(self._start_seconds + self.warm_up.seconds) / 2
        if not self._stays_short(half):  # A short run ends before anything is measured.
            return
        before = self._read()
        if not self._stays_short(half):
            return
        after = self._read()
        lane_seconds = (after.time - before.time) * self._lanes
        load = Load(
            lanes=self._lanes,
            cores_a_lane=(after.cpu_seconds - before.cpu_seconds) / lane_seconds,
            indexer_share=(after.indexer_seconds - before.indexer_seconds) / lane_seconds,
            bytes_a_lane=self._bytes_a_lane,
            free_bytes=(system.free_memory_bytes() or 0) - after.bytes_to_come,
        )
        self._lacks_memory = lanes_that_fit(load) <= self._lanes
        if count := lanes_to_add(load, self._most_lanes, system.available_cores()):
            self._add(count)
        else:
            self._stopped.wait(_PAUSE_SECONDS)

    def _read(self) -> _Reading:
        usages = system.usage_of(self._scheduler.process_ids())
        self._bytes_a_lane = max([self._bytes_a_lane, *(each.memory_bytes for each in usages)])
        return _Reading(
            time.monotonic(),
            sum(each.cpu_seconds for each in usages),
            self._scheduler.indexer_seconds,
            sum(self._bytes_a_lane - each.memory_bytes for each in usages),
        )

    def _stays_short(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        looks: list[bool] = []
        while time.monotonic() < end or not looks:
            if self._stopped.wait(_LOOK_SECONDS):
                return False
            looks.append(self._scheduler.is_short_of_lanes())
        return sum(looks) >= _SHORT_SHARE * len(looks)

    def _add(self, count: int) -> None:
        started = time.monotonic()
        lanes = [self._scheduler.create_lane(self._lanes + each) for each in range(1, count + 1)]
        try:
            for lane in lanes:
                lane.start()
            while any(lane.is_starting for lane in lanes) and not self._stopped.is_set():
                self._stopped.wait(_LOOK_SECONDS)
        finally:
            # A lane gets a moment to stop its stages, but the run does not wait for a model that it no longer needs.
            for lane in lanes:
                lane.dismiss()
            deadline = time.monotonic() + _GRACE_SECONDS
            for lane in lanes:
                lane.end_by(deadline)
        self._lanes += sum(lane.has_joined for lane in lanes)
        self._start_seconds = time.monotonic() - started
        log.debug("The pipeline has %d lanes now", self._lanes)
        if failure := next((lane.failure for lane in lanes if lane.failure), None):
            self._give_up(failure)

    def _give_up(self, failure: str) -> None:
        log.info("The run goes on without another lane: %s", failure)
        self.stop("another could not start")
