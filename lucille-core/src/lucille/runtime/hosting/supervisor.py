"""Lanes in a process of their own, which is watched, and replaced when it dies or hangs."""

import contextlib
import logging
import pickle
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from lucille import system
from lucille.errors import LucilleError, RunStopped, describe_error
from lucille.log_masking import masked_logger
from lucille.runtime.hosting.channel import (
    OUT_OF_MEMORY,
    Channel,
    Forwarded,
    Granted,
    PickledPortion,
    Setup,
    log_levels,
)
from lucille.runtime.hosting.host import Death, Scheduler
from lucille.runtime.hosting.spawning import Process, start_lane_process
from lucille.runtime.hosting.spool import OutputSink, Spool
from lucille.runtime.lanes.progress import ProgressBoard, Step
from lucille.runtime.lanes.stage_plan import StagePlan, slots_per_lane
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims, Failed, Order, Stop, Stopped
from lucille.runtime.protocol.survey import Errand, Survey

_WATCH_SECONDS = 0.1
_EXIT_SECONDS = 5
_KILLED = -9


class ProcessHost:
    """The `Host` that keeps a lane process alive, for as long as the scheduler wants another after each death."""

    def __init__(
        self, spec: LaneSpec, plans: list[StagePlan], lanes: range, scheduler: Scheduler, sink: OutputSink | None
    ) -> None:
        try:
            pipeline = pickle.dumps((spec, plans), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            raise LucilleError(
                f"the pipeline cannot be sent to another process: {describe_error(error)}. "
                "Put the components in a module that can be imported, or set worker.processes to 0"
            ) from error
        self.lanes = lanes
        self.pid: int | None = None
        self._setup = Setup(sys.path.copy(), log_levels(), pipeline, lanes)
        self._slots_per_lane = slots_per_lane(plans)
        self._step_limit = spec.worker.max_processing_secs
        self._scheduler = scheduler
        self._sink = sink
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._steps: dict[Step, float] = {}
        self._stop_order: Stop | None = None
        self._give_up = threading.Event()
        self._out_of_memory = threading.Event()
        self._stopped_lanes = 0
        # The kernel ties a lane process's life to the thread that spawned it, so this one does all the spawning.
        self._thread = threading.Thread(target=self._supervise, name="lucille-supervisor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def send(self, lane: int, order: Order | Survey | Errand) -> None:
        self._outbox.put((lane, order))

    def forget_orders(self) -> None:
        self._outbox = queue.SimpleQueue()

    def steps(self) -> dict[Step, float]:
        return self._steps

    def stop(self, *, abandon: bool) -> None:
        self._stop_order = Stop(abandon)
        for lane in self.lanes:
            self.send(lane, self._stop_order)

    def join(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(0, deadline - time.monotonic()))
        if self._thread.is_alive():
            self._give_up.set()
            self._thread.join(_EXIT_SECONDS)
            self._scheduler.report(Failed("a lane did not stop in time, and was killed"))

    def _supervise(self) -> None:
        try:
            while self._stop_order is None:
                death = self._run_process()
                if self._stop_order is None:
                    if not self._scheduler.recover(death):
                        return
                elif self._stopped_lanes < len(self.lanes) and not self._give_up.is_set():
                    self._scheduler.report(Failed(f"a lane {death.cause} before its stages were stopped"))
        except Exception as error:
            self._scheduler.report(Failed(f"cannot run a lane process: {describe_error(error)}"))

    def _run_process(self) -> Death:
        """Starts a lane process, and returns when it has ended."""
        started = start_lane_process()
        process = started.process
        self.pid = process.pid
        self._out_of_memory.clear()
        with started.connection as ours, started.board_file as board_file:
            board_file.truncate(ProgressBoard.size(self.lanes, self._slots_per_lane))
            board = ProgressBoard(self.lanes, self._slots_per_lane, board_file.fileno())
            channel, outbox = Channel(ours), self._outbox
            reader = threading.Thread(target=self._read, args=(channel,), name="lucille-reader", daemon=True)
            writer = threading.Thread(target=self._write, args=(channel, outbox), name="lucille-writer", daemon=True)
            try:
                reader.start()
                writer.start()
                overran = self._watch(process, reader, board)
            finally:
                system.kill_process_tree(process.pid)  # Nothing that a stage started is left behind.
                process.wait()
            with contextlib.suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
            reader.join()  # What the process said before it died still counts.
            outbox.put(None)
            writer.join()
        if overran:
            cause = f"spent more than worker.maxProcessingSecs ({self._step_limit:g} s) on a step"
            return Death(self.lanes, cause, overran, overran=True)
        code = OUT_OF_MEMORY if self._out_of_memory.is_set() else process.wait()
        suspects = [step for step in board.steps() if not step.throttled]
        return Death(
            self.lanes, _describe_exit(code), suspects, overran=False, lacked_memory=code in (OUT_OF_MEMORY, _KILLED)
        )

    def _watch(self, process: Process, reader: threading.Thread, board: ProgressBoard) -> list[Step]:
        """Waits until the process has ended or must be killed, and returns the steps that overran their time."""
        while reader.is_alive() and process.poll() is None and not self._give_up.is_set():
            reader.join(_WATCH_SECONDS)
            self._steps = steps = board.steps()
            overran = [step for step, seconds in steps.items() if seconds > self._step_limit and not step.throttled]
            if overran or self._out_of_memory.is_set():
                return overran
        if not self._give_up.is_set():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
        return []

    def _write(self, channel: Channel, outbox: queue.SimpleQueue[object]) -> None:
        message: object = None
        try:
            channel.send(self._setup)
            while (message := outbox.get()) is not None:
                channel.send(message)
        except OSError:
            pass  # The supervisor sees the death too.
        except MemoryError:
            self._out_of_memory.set()
        except Exception as error:
            self._scheduler.report(Failed(f"cannot send {_describe_order(message)} to a lane: {describe_error(error)}"))

    def _read(self, channel: Channel) -> None:
        try:
            with Spool(self._sink) as spool:
                while True:
                    self._handle(channel.receive(), spool)
        except EOFError:
            pass
        except MemoryError:
            self._out_of_memory.set()  # Its lane is killed, so that the document to blame is found.
        except Exception as error:
            self._scheduler.report(Failed(f"cannot take a lane's output: {describe_error(error)}"))

    def _handle(self, message: Any, spool: Spool) -> None:
        if isinstance(message, logging.LogRecord):
            masked_logger(message.name).handle(message)
            return
        if isinstance(message, Stopped):
            self._stopped_lanes += 1
        with contextlib.suppress(RunStopped):  # Go on reading, so that the lanes can stop.
            if isinstance(message, PickledPortion):
                spool.hold(message)
            elif isinstance(message, Forwarded):
                spool.forward(message.message)
            elif isinstance(message, Claims):
                displaced = self._scheduler.claim(message)
                self._outbox.put(Granted(message.number, displaced))
            else:
                self._scheduler.report(message)


def _describe_order(message: object) -> str:
    match message:
        case (_, Survey(split=split)):
            return f'the split "{split.name}", which must be picklable,'
        case (_, Errand()):
            return "a call of map_in_lanes, which must be picklable,"
    return "a batch"


def _describe_exit(code: int) -> str:
    if code == OUT_OF_MEMORY:
        return f"needed more memory than {system.memory_limit()}"
    if code >= 0:
        return f"exited with code {code}"
    try:
        name = signal.Signals(-code).name
    except ValueError:
        return f"was killed by signal {-code}"
    if name == "SIGKILL":
        return f"was killed by SIGKILL, as happens at {system.memory_limit()}"
    return f"was killed by {name}"
