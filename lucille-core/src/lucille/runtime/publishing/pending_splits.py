"""The splits that a connector has published, and whose records are not yet in the outbox."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from lucille.components.records import Packed, Rejected, Split, SplitContents
from lucille.config.blocks import PublisherOptions
from lucille.errors import RunStopped
from lucille.runtime.lanes.split_reader import SplitReader, summarize
from lucille.runtime.protocol.survey import FromSplit, LaneDied, Source, Survey, SurveyAnswer, Surveyed, order_numbers
from lucille.runtime.transport import Transport

Admit = Callable[[Packed, Surveyed], None]
Skip = Callable[[], bool]

_SPLITS_A_LANE = 2


@dataclass
class _Turn:
    """A queued action, which is run in the order of publishing. A split's turn has the size of the split."""

    action: Callable[[], None]
    size: int | None = None
    answer: "_Answer | None" = None
    """That of the split's survey, if one was asked for ahead of its turn."""


class _Answer:
    def __init__(self) -> None:
        self._has_come = threading.Event()
        self._answer: SurveyAnswer = None

    def put(self, answer: SurveyAnswer) -> None:
        self._answer = answer
        self._has_come.set()

    def get(self) -> SurveyAnswer:
        self._has_come.wait()
        return self._answer


class PendingSplits:
    """Has the lanes survey several splits side by side, and admits each in the order of publishing.

    Its own thread does the admitting, so that a split does not wait for its connector's next call. An error there is
    raised in each later call. `drain` waits until no document is in flight.
    """

    def __init__(
        self,
        transport: Transport,
        source: Source,
        options: PublisherOptions,
        stopping: threading.Event,
        drain: Callable[[], object],
    ) -> None:
        self.turns: deque[_Turn] = deque()
        """It is empty when nothing is pending and nothing has failed."""
        self.seconds_waited = 0.0
        self.lanes_can_read = transport.takes_splits
        self.hands_off_files = transport.hands_off_files
        self._transport = transport
        self._source = source
        self._options = options
        self._stopping = stopping
        self._drain = drain
        self._reader = SplitReader(transport.spec.environment)
        self._changed = threading.Condition()
        self._splits = self._bytes = 0
        self._error: BaseException | None = None
        self._is_closed = self._is_trying_a_suspect = False
        self._thread = threading.Thread(target=self._run, name="lucille-splits", daemon=True)

    def add(self, split: Split, unhashed_fields: frozenset[str] | None, admit: Admit, skip: Skip | None = None) -> None:
        """Queues a split, after waiting while enough are pending. With none pending, any split fits.

        With `skip`, the split is read only if that returns false in its turn.
        """
        most = max(_SPLITS_A_LANE * self._transport.spec.lanes, split.concurrent_reads)
        most_bytes = self._options.most_bytes(self._transport.spec.lanes)

        def has_room() -> bool:
            fits = self._splits < most and self._bytes + split.size <= most_bytes
            return not self._splits or (fits and not self._is_trying_a_suspect)

        with self._changed:
            self._wait_for(has_room)
            order = Survey(next(order_numbers), split, self._source, unhashed_fields)
            answer = self._ask(order) if skip is None else None
            self._splits += 1
            self._bytes += split.size
            self.turns.append(_Turn(partial(self._admit, order, answer, admit, skip), split.size, answer))
            if self._thread.ident is None:
                self._thread.start()
            self._changed.notify_all()

    def then(self, action: Callable[[], None]) -> None:
        """Calls `action` after the splits so far are admitted: at once, if they are."""
        with self._changed:
            if self.turns:
                self.turns.append(_Turn(action))
                return
        action()

    def wait(self) -> None:
        """Returns once the splits so far are admitted. The thread that admits them never waits here."""
        with self._changed:
            if self.turns and threading.current_thread() is not self._thread:
                last = self.turns[-1]
                self._wait_for(lambda: not any(turn is last for turn in self.turns))

    def close(self) -> None:
        """Stops admitting splits, and closes the runner's own reader.

        Call it when no batch is in flight, or none will be settled.
        """
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._reader.close()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        started = time.monotonic()
        self._changed.wait_for(lambda: self._error is not None or self._is_closed or condition())
        self.seconds_waited += time.monotonic() - started
        if self._error is not None:
            raise self._error
        if self._is_closed:
            raise RunStopped

    def _run(self) -> None:
        while turn := self._next_turn():
            try:
                turn.action()
            except BaseException as error:
                with self._changed:
                    self._error = error
                    self._changed.notify_all()
                return
            with self._changed:
                self.turns.popleft()
                if turn.size is not None:
                    self._splits -= 1
                    self._bytes -= turn.size
                self._changed.notify_all()

    def _next_turn(self) -> _Turn | None:
        with self._changed:
            self._changed.wait_for(lambda: self.turns or self._is_closed)
            return None if self._is_closed else self.turns[0]

    def _ask(self, order: Survey) -> _Answer:
        self._transport.survey(order, (answer := _Answer()).put)
        return answer

    def _try_alone(self, order: Survey) -> Surveyed | None:
        """Surveys a split again after its lane has died, with nothing else in flight.

        The split is to blame, and fails, only if a lane that has nothing else to do dies again.
        """
        with self._changed:
            self._is_trying_a_suspect = True
            others = [turn.answer for turn in self.turns if turn.answer is not None]
        for other in others:
            other.get()
        self._drain()
        answer = self._ask(order).get()
        with self._changed:
            self._is_trying_a_suspect = False
        if not isinstance(answer, LaneDied):
            return answer
        split = order.split
        failure = Rejected(split.failure_id or split.name, f"cannot read {split.name}: its lane {answer.cause}")
        return summarize(order, SplitContents(failure=failure), Counter())

    def _admit(self, order: Survey, asked: _Answer | None, admit: Admit, skip: Skip | None) -> None:
        if skip is not None and skip():
            return
        answer = (asked or self._ask(order)).get()
        if isinstance(answer, LaneDied):
            answer = self._try_alone(order)
        if self._stopping.is_set():
            raise RunStopped
        surveyed = answer or self._reader.survey(order)
        for name, amount in surveyed.counters.items():
            self._transport.spec.environment.count(name, amount)
        count = len(surveyed.ids)
        unpack = FromSplit(order, count, surveyed.id_bounds, surveyed.checksum, self._reader.take)
        admit(Packed(surveyed.ids, range(count), unpack), surveyed)
