"""A lane: one pipeline, on one thread, with somewhere to send what it makes."""

import math
import threading

from lucille.errors import RunStopped, describe_error
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.lanes.pipeline import Pipeline, Stages
from lucille.runtime.lanes.progress import Slot
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.lanes.surveyor import Surveyor
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Failed, Order, Ready, Runner, Sink, Stop, Stopped, Work
from lucille.runtime.protocol.survey import Errand, Survey


class Lane:
    """Carries out orders in turn. It has an indexer of its own, unless it is given a `sink`."""

    def __init__(
        self, spec: LaneSpec, plans: list[StagePlan], number: int, slots: list[Slot], runner: Runner, sink: Sink | None
    ) -> None:
        self._spec = spec
        self._number = number
        self._runner = runner
        self._sink = sink
        self._stages = Stages(plans, spec.environment, number, slots)
        self._pipeline = Pipeline(spec, self._stages, runner)
        self._surveyor = Surveyor(spec.environment, runner, math.ceil(spec.lanes / max(1, spec.processes)))
        self._indexer: IndexerThread | None = None
        self.thread = threading.Thread(target=self._run, name="lucille-lane", daemon=True)

    def put(self, order: Order | Survey | Errand) -> None:
        """Queues an order, from any thread."""
        if isinstance(order, Survey | Errand):
            self._surveyor.put(order)
        else:
            self._pipeline.put(self._surveyor.supply(order) if isinstance(order, Work) else order)
        if isinstance(order, Stop) and order.abandon and self._indexer is not None:
            self._indexer.abandon()

    def _run(self) -> None:
        try:
            self._stages.start()
            sink = self._sink or self._start_indexer()
            self._runner.report(Ready(self._number))
            for output in self._pipeline.outputs():
                if isinstance(output, Receipt) and self._indexer is None:
                    self._add_loose_counters(output)
                sink.put(output)
        except RunStopped:
            pass
        except BaseException as error:
            self._runner.report(Failed(describe_error(error), out_of_memory=isinstance(error, MemoryError)))
        for problem in self._stages.stop():
            self._runner.report(Failed(problem))
        try:
            if self._indexer is not None:
                self._indexer.stop()
            self._surveyor.stop()
        except Exception as error:
            self._runner.report(Failed(describe_error(error)))
        self._runner.report(Stopped(self._spec.environment.take_counters()))

    def _start_indexer(self) -> Sink:
        self._indexer = IndexerThread(self._spec.indexer, self._spec.environment)
        self._indexer.serve(self._spec, self._runner)
        self._indexer.start()
        return self._indexer

    def _add_loose_counters(self, receipt: Receipt) -> None:
        """Adds to a receipt what was counted outside a stage's calls, as by the indexer.

        So those counts are not lost if the lane dies.
        """
        receipt.counters.update(self._spec.environment.take_counters())
