"""Surveys a lane's splits on threads of their own, so that reading overlaps the stages' work."""

import queue
import threading
from dataclasses import replace

from lucille.errors import describe_error
from lucille.plugins.environment import Environment
from lucille.runtime.lanes.split_reader import SplitReader
from lucille.runtime.protocol.messages import Failed, Runner, Work
from lucille.runtime.protocol.survey import Errand, ErrandDone, FromSplit, Survey


class Surveyor:
    """One lane's reader of splits. It has no thread until the first split comes."""

    def __init__(self, environment: Environment, runner: Runner, lanes_in_process: int) -> None:
        # Where documents are slow, a split's batches go to many lanes, and those of one process read it once.
        self._reader = environment.shared(SplitReader, lambda: SplitReader(environment, lanes_in_process))
        self._runner = runner
        self._orders: queue.SimpleQueue[Survey | Errand | None] = queue.SimpleQueue()
        self._threads = 0

    def put(self, order: Survey | Errand) -> None:
        self._orders.put(order)
        if not self._threads or (isinstance(order, Survey) and self._threads < order.split.concurrent_reads):
            self._threads += 1
            threading.Thread(target=self._run, name="lucille-surveyor", daemon=True).start()

    def supply(self, work: Work) -> Work:
        """Returns the work with its split's records in it or, if they are not held, with a way to read them.

        They are taken now, before later surveys can push them out.
        """
        if not isinstance(work.unpack, FromSplit):
            return work
        if (records := self._reader.take_held(work.unpack, work.records)) is not None:
            return Work(work.number, records, list)
        return replace(work, unpack=replace(work.unpack, take=self._reader.take))

    def stop(self) -> None:
        for _ in range(self._threads):
            self._orders.put(None)
        self._reader.close()

    def _run(self) -> None:
        try:
            while order := self._orders.get():
                self._runner.report(self._reader.survey(order) if isinstance(order, Survey) else _run_errand(order))
        except BaseException as error:
            reason = f"a lane cannot read a split: {describe_error(error)}"
            self._runner.report(Failed(reason, out_of_memory=isinstance(error, MemoryError)))


def _run_errand(errand: Errand) -> ErrandDone:
    try:
        return ErrandDone(errand.number, errand.call())
    except Exception:
        return ErrandDone(errand.number, has_failed=True)  # The runner makes the call again, and so gets the error.
