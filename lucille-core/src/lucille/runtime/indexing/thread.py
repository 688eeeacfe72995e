"""The thread that owns an indexer, so that sending overlaps the pipeline's work."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from lucille.components.indexer import Indexer
from lucille.errors import IndexerError, RunStopped, describe_error
from lucille.plugins.context import Blueprint, release
from lucille.plugins.environment import Environment
from lucille.runtime.indexing.batcher import IndexBatcher, Prepared
from lucille.runtime.indexing.retry_policy import RetryPolicy
from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims, Failed, Flush, Portion, Report, Runner
from lucille.state.ledger.rows import Address

T = TypeVar("T")

_Message = Portion | Prepared | Receipt | Flush | Callable[[], None]

_POLL_SECONDS = 0.1


class _NoRunner:
    """Takes the place of the runner until `serve` names one. The calls that concern a whole run need none."""

    def report(self, report: Report) -> None:
        pass

    def claim(self, claims: Claims) -> list[Address]:
        raise RunStopped


class _WithCounters:
    """A runner that adds what the indexer has counted to each receipt, which the pipeline finished earlier."""

    def __init__(self, runner: Runner, environment: Environment) -> None:
        self._runner = runner
        self._environment = environment

    def report(self, report: Report) -> None:
        if isinstance(report, Receipt):
            report.counters.update(self._environment.take_counters())
        self._runner.report(report)

    def claim(self, claims: Claims) -> list[Address]:
        return self._runner.claim(claims)


class IndexerThread:
    """Starts, feeds and stops one indexer, all on one thread. Without a blueprint, the indexer is bypassed.

    `backlog` is how many messages may wait for it. Once it is abandoned, or has reported a failure, it sends nothing
    more, and RunStopped is raised in any thread that waits for it.
    """

    def __init__(self, blueprint: Blueprint[Indexer] | None, environment: Environment, *, backlog: int = 4) -> None:
        self.indexer = blueprint.build(environment) if blueprint else None
        self._abandoned = threading.Event()
        self._environment = environment
        self._policy = RetryPolicy(environment.indexing, self._abandoned)
        # A lane's batch comes as two messages, so half of the window that the indexer asks for may wait here.
        backlog = max(backlog, (self.indexer or Indexer).least_in_flight // MAX_BATCH_SIZE)
        self._inbox: queue.Queue[_Message | None] = queue.Queue(backlog)
        self._runner: Runner = _NoRunner()
        self._batcher = IndexBatcher(self.indexer, environment.indexing, self._policy, self._runner)
        self._grace_seconds = self.indexer.batch_grace_seconds if self.indexer else 0
        self._last_on_time = time.monotonic()
        self._started = False
        self._has_answered = False
        self._stop_error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="lucille-indexing", daemon=True)

    def start(self) -> None:
        """Starts the thread and the indexer.

        Raises IndexerError if the indexer cannot start. Call `stop` in either case.
        """
        self._thread.start()
        self._call_once(self._start_indexer, "cannot start")

    def serve(self, spec: LaneSpec, runner: Runner) -> None:
        """Starts to index for one connector's lanes, and to report to `runner`. No earlier batch may be in flight."""
        self._runner = _WithCounters(runner, self._environment)
        self._batcher = IndexBatcher(
            self.indexer,
            self._environment.indexing,
            self._policy,
            self._runner,
            claims=spec.claims,
            trace=spec.trace is not None,
            index=spec.index,
        )

    def prepare(self, portion: Portion) -> Prepared:
        """Records a portion's claims on the caller's thread, so that the indexer goes on writing meanwhile."""
        if self._abandoned.is_set():
            raise RunStopped
        return self._batcher.prepare(portion)

    def put(self, message: _Message) -> None:
        """Queues a message for the indexer, and waits while the indexer is behind."""
        while not self._abandoned.is_set():
            with contextlib.suppress(queue.Full):
                return self._inbox.put(message, timeout=_POLL_SECONDS)
        raise RunStopped

    def call(self, method: Callable[[Indexer], T], failure: str) -> T | None:
        """Calls a method of the indexer on its thread, and again after an outage, so it must be safe to repeat.

        The first call does not wait for a server that gives no answer at all, as its address may be wrong. An error is
        raised here as an IndexerError, "the indexer <failure>: ...", with the status and the cause of the original.
        """

        def with_retries(indexer: Indexer) -> T:
            result = self._policy.call(lambda: method(indexer), expect_server=self._has_answered)
            self._has_answered = True
            return result

        return self._call_once(with_retries, failure)

    def _call_once(self, method: Callable[[Indexer], T], failure: str) -> T | None:
        if (indexer := self.indexer) is None:
            return None
        answers: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()

        def answer() -> None:
            try:
                answers.put((method(indexer), None))
            except BaseException as error:
                answers.put((None, error))

        self.put(answer)
        while not self._abandoned.is_set():
            with contextlib.suppress(queue.Empty):
                result: T
                result, error = answers.get(timeout=_POLL_SECONDS)
                if isinstance(error, RunStopped):
                    raise RunStopped
                if error is not None:
                    status = error.status if isinstance(error, IndexerError) else None
                    raise IndexerError(f"the indexer {failure}: {describe_error(error)}", status=status) from error
                return result
        raise RunStopped

    def delete(self, addresses: Sequence[Address]) -> dict[int, str]:
        """Deletes outputs, and returns the reason for each that was refused, by position."""
        return self._call_once(lambda _: self._batcher.delete(addresses), "cannot delete") or {}

    def abandon(self) -> None:
        self._abandoned.set()

    def stop(self, timeout: float | None = None) -> None:
        """Stops the indexer, leaving unsent what has no receipt yet. Raises IndexerError if it cannot."""
        self.abandon()
        with contextlib.suppress(queue.Full):
            self._inbox.put_nowait(None)
        if self._thread.is_alive():
            self._thread.join(timeout)
        if self._thread.is_alive():
            raise IndexerError(f"the indexer did not stop within {timeout:g} s")
        if self._stop_error is not None:
            raise IndexerError(f"the indexer cannot stop: {describe_error(self._stop_error)}") from self._stop_error

    def _start_indexer(self, indexer: Indexer) -> None:
        indexer.start()
        self._started = True

    def _run(self) -> None:
        try:
            self._serve_inbox()
        except RunStopped:
            pass
        except BaseException as error:
            self._runner.report(
                Failed(f"indexing failed: {describe_error(error)}", out_of_memory=isinstance(error, MemoryError))
            )
        self._abandoned.set()
        try:
            with contextlib.ExitStack() as stack:
                if self.indexer is not None:
                    stack.callback(release, self.indexer)
                    if self._started:
                        self.indexer.stop()
        except BaseException as error:
            self._stop_error = error

    def _serve_inbox(self) -> None:
        flushing = False
        while not self._abandoned.is_set():
            try:
                message = self._inbox.get(timeout=self._seconds_to_wait())
            except queue.Empty:
                message = None
            if isinstance(message, Portion | Prepared):
                flushing = False
                self._batcher.add(self._batcher.prepare(message) if isinstance(message, Portion) else message)
            elif isinstance(message, Receipt):
                self._batcher.finish(message)
            elif isinstance(message, Flush):
                flushing = True
            elif message is not None:
                message()
            if flushing and self._inbox.empty():
                self._batcher.send_all()
            self._send_due(is_busy=message is not None)

    def _seconds_to_wait(self) -> float | None:
        seconds = self._batcher.seconds_until_due()
        if seconds is not None and self._grace_seconds:
            return min(self._environment.indexing.batch_timeout / 1000, seconds + self._grace_seconds)
        return seconds

    def _send_due(self, *, is_busy: bool) -> None:
        """Sends the batches that have waited long enough, unless more is coming and the indexer's grace lasts."""
        is_in_grace = is_busy and time.monotonic() - self._last_on_time < self._grace_seconds
        if not (is_in_grace and self._batcher.seconds_until_due() == 0):
            self._batcher.send_due()
            self._last_on_time = time.monotonic()
