"""Lanes that stay up between the runs of `--watch` and `--every`, so that their models are loaded once."""

from collections.abc import Callable, Hashable

from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.batch import Batch
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.survey import Errand, ErrandDone, LaneDied, Survey, SurveyAnswer
from lucille.runtime.scheduling.scheduler import LocalTransport
from lucille.runtime.transport import Listener, Transport
from lucille.state.ledger.read import Fingerprint


class KeptLanes:
    """The idle lanes of each pipeline. Those that a run had to abandon are not kept, and the next run starts others."""

    def __init__(self) -> None:
        self.idle: dict[Hashable, LocalTransport] = {}
        self.fingerprints: dict[str, Fingerprint] = {}

    def lend(self, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> Transport:
        return _Loan(self, spec, listener, runners_indexing)

    def close(self) -> None:
        while self.idle:
            self.idle.popitem()[1].close()


class _Loan(Transport):
    """One connector's use of its pipeline's lanes. Closing it hands them back."""

    carries_claims = True

    def __init__(self, kept: KeptLanes, spec: LaneSpec, listener: Listener, runners_indexing: IndexerThread) -> None:
        self._key = spec.pipeline, spec.inherited_fields
        lanes = kept.idle.pop(self._key, None)
        self._is_warm = lanes is not None
        self._lanes = lanes or LocalTransport(spec, listener, runners_indexing)
        super().__init__(self._lanes.spec, listener, runners_indexing)
        self._kept = kept
        self._is_usable = False
        self._is_abandoned = False
        self.batch_size = self._lanes.batch_size

    def start(self) -> None:
        if self._is_warm:
            self._lanes.resume(self.listener, self.runners_indexing)
        else:
            self._lanes.start()
        self._is_usable = True

    def submit(self, batch: Batch) -> None:
        self._lanes.submit(batch)
        self.spec, self.batch_size = self._lanes.spec, self._lanes.batch_size

    def survey(self, order: Survey, answer: Callable[[SurveyAnswer], None]) -> None:
        self._lanes.survey(order, answer)
        self.spec = self._lanes.spec

    def run_errand(self, errand: Errand, answer: Callable[[ErrandDone | LaneDied | None], None]) -> None:
        self._lanes.run_errand(errand, answer)

    def wait_for_room(self) -> None:
        self._lanes.wait_for_room()

    def flush(self) -> None:
        self._lanes.flush()

    def waiting_on(self) -> str | None:
        return self._lanes.waiting_on()

    def why_no_more_lanes(self) -> str | None:
        return self._lanes.why_no_more_lanes()

    def abandon(self) -> None:
        """Abandons the lanes, so that they are not kept. It may also come after `close`, if they fail while idle."""
        self._is_abandoned = True
        self._lanes.abandon()
        if self._kept.idle.get(self._key) is self._lanes:
            del self._kept.idle[self._key]

    def close(self) -> None:
        self._lanes.stop_growing()  # A lane that started in a later run might load code that was edited meanwhile.
        if self._is_usable and not self._is_abandoned:
            self._kept.idle[self._key] = self._lanes
        else:
            self._lanes.close()
