"""Lanes in a process of their own, which is watched, and replaced when it dies or hangs."""

import contextlib
import logging
import mmap
import os
import pickle
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.log_masking import masked_logger
from lucille.runtime.lanes.channel import Channel, Forwarded, Granted, Parcel, Setup, log_levels
from lucille.runtime.lanes.progress_slot import MARKER_BYTES, Step, current_step, marker_in
from lucille.runtime.lanes.spawning import Process, start_lane_process
from lucille.runtime.lanes.spool import Spool
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims, Failed, Order, Reporter, Sink, Stop, Stopped

_WATCH_SECONDS = 0.1
_EXIT_SECONDS = 5


@dataclass(frozen=True)
class Death:
    cause: str
    """It completes the sentence "The lane ..."."""
    steps: list[Step | None]
    """What each lane of the process was doing."""
    overran: bool


class ProcessHost:
    """Keeps a lane process alive. `on_death` is told of each one that is lost, and says whether to start another."""

    def __init__(
        self,
        job: LaneSpec,
        lanes: range,
        report: Reporter,
        sink: Sink | None,
        on_death: "Callable[[ProcessHost, Death], bool]",
    ) -> None:
        try:
            self._setup = Setup(sys.path.copy(), log_levels(), pickle.dumps(job, pickle.HIGHEST_PROTOCOL), lanes)
        except Exception as error:
            raise LucilleError(
                f"the pipeline cannot be sent to another process: {describe_error(error)}. "
                "Put the components in a module that can be imported, or set worker.processes to 0"
            ) from error
        self._step_limit = job.worker.max_processing_secs
        self._report = report
        self._sink = sink
        self._on_death = on_death
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._stop_order: Stop | None = None
        self._give_up = threading.Event()
        self._stopped_lanes = 0
        # The kernel ties a lane process's life to the thread that spawned it, so this one does all the spawning.
        self._thread = threading.Thread(target=self._supervise, name="lucille-supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def send(self, lane: int, order: Order) -> None:
        self._outbox.put((lane, order))

    def forget_orders(self) -> None:
        """Drops what was sent to a process that has died, so that its successor does not get it."""
        self._outbox = queue.SimpleQueue()

    def stop(self, *, abandon: bool) -> None:
        self._stop_order = Stop(abandon)
        for lane in range(len(self._setup.lanes)):
            self.send(lane, self._stop_order)

    def join(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(0, deadline - time.monotonic()))
        if self._thread.is_alive():
            self._give_up.set()
            self._thread.join(_EXIT_SECONDS)
            self._report(Failed("a lane did not stop in time, and was killed"))

    def _supervise(self) -> None:
        try:
            while self._stop_order is None:
                death = self._run_process()
                if self._stop_order is None:
                    if not self._on_death(self, death):
                        return
                elif self._stopped_lanes < len(self._setup.lanes) and not self._give_up.is_set():
                    self._report(Failed(f"a lane {death.cause} before its stages were stopped"))
        except Exception as error:
            self._report(Failed(f"cannot run a lane process: {describe_error(error)}"))

    def _run_process(self) -> Death:
        started = start_lane_process()
        process = started.process
        with started.connection as ours, started.marker_file as marker_file:
            marker_file.truncate(len(self._setup.lanes) * MARKER_BYTES)
            memory = mmap.mmap(marker_file.fileno(), 0)
            markers = [marker_in(memory, lane) for lane in range(len(self._setup.lanes))]
            channel, outbox = Channel(ours), self._outbox
            reader = threading.Thread(target=self._read, args=(channel,), name="lucille-reader", daemon=True)
            writer = threading.Thread(target=self._write, args=(channel, outbox), name="lucille-writer", daemon=True)
            try:
                reader.start()
                writer.start()
                overran = self._watch(process, reader, markers)
            finally:
                # The whole group, so that nothing that a stage started is left behind.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
            reader.join()  # What the process said before it died still counts.
            outbox.put(None)
            writer.join()
        if overran:
            return Death(f"spent more than worker.maxProcessingSecs ({self._step_limit:g} s) on a step", overran, True)
        return Death(_describe_exit(process.wait()), list(map(current_step, markers)), False)

    def _watch(
        self, process: Process, reader: threading.Thread, markers: "list[memoryview[int]]"
    ) -> list[Step | None] | None:
        """Returns when the process has ended or must be killed; in that case, with the steps that overran."""
        since: dict[Step, float] = {}
        while reader.is_alive() and process.poll() is None and not self._give_up.is_set():
            reader.join(_WATCH_SECONDS)
            now, steps = time.monotonic(), list(map(current_step, markers))
            since = {step: since.get(step, now) for step in steps if step}
            overran = [step if step and now - since[step] > self._step_limit else None for step in steps]
            if any(overran):
                return overran
        if not self._give_up.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
        return None

    def _write(self, channel: Channel, outbox: queue.SimpleQueue[object]) -> None:
        try:
            channel.send(self._setup)
            while (message := outbox.get()) is not None:
                channel.send(message)
        except OSError:
            pass  # The supervisor sees the death too.
        except Exception as error:
            self._report(Failed(f"cannot send a batch to a lane: {describe_error(error)}"))

    def _read(self, channel: Channel) -> None:
        try:
            with Spool(self._sink) as spool:
                while True:
                    self._handle(channel.receive(), spool)
        except EOFError:
            pass
        except Exception as error:
            self._report(Failed(f"cannot take a lane's output: {describe_error(error)}"))

    def _handle(self, message: Any, spool: Spool) -> None:
        if isinstance(message, logging.LogRecord):
            masked_logger(message.name).handle(message)
            return
        self._stopped_lanes += isinstance(message, Stopped)
        with contextlib.suppress(RunStopped):  # Go on reading, so that the lanes can stop.
            if isinstance(message, Parcel):
                spool.hold(message)
            elif isinstance(message, Forwarded):
                spool.forward(message.message)
            else:
                self._report(message)
                if isinstance(message, Claims):
                    self._outbox.put(Granted(message.number, message.displaced))


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"was killed by signal {-code}"
