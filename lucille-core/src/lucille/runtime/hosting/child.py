"""The program that a lane process runs: `python -m lucille.runtime.hosting.child SOCKET BOARD RUNNER`."""

import contextlib
import gc
import logging
import os
import pickle
import queue
import socket
import sys
import threading
from typing import Any, NoReturn

from lucille import system
from lucille.errors import StageError, describe_error
from lucille.runtime.hosting.channel import OUT_OF_MEMORY, Channel, Granted, Setup
from lucille.runtime.hosting.single_writer import OutputForwarder
from lucille.runtime.lanes.failures import DEBUGGER_ADVICE
from lucille.runtime.lanes.lane import Lane
from lucille.runtime.lanes.progress import ProgressBoard
from lucille.runtime.lanes.stage_plan import StagePlan, slots_per_lane
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims, Failed, Ready, Report
from lucille.state.ledger.rows import Address


class _LogForwarder(logging.Handler):
    """Hands log records to the runner, whose logging set-up then applies."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self.format(record)
            plain = {key: value for key, value in vars(record).items() if isinstance(value, str | int | float)}
            self._channel.send(logging.makeLogRecord({**plain, "msg": record.message, "args": None}))
        except Exception:
            self.handleError(record)


class _LaneProcess:
    """The lanes of this process. To them, it is the `Runner`."""

    def __init__(self, channel: Channel, spec: LaneSpec, plans: list[StagePlan], board: ProgressBoard) -> None:
        self._channel = channel
        self._grants: dict[int, queue.SimpleQueue[Granted]] = {}
        self._lanes: dict[int, Lane] = {}
        for number, slots in board.slots.items():
            sink = OutputForwarder(channel, spec) if spec.writes_in_runner else None
            self._lanes[number] = Lane(spec, plans, number, slots, self, sink)

    def run(self) -> None:
        threading.Thread(target=self._take_orders, name="lucille-orders", daemon=True).start()
        for lane in self._lanes.values():
            lane.thread.start()
        for lane in self._lanes.values():
            lane.thread.join()

    def report(self, report: Report) -> None:
        if isinstance(report, Ready):
            gc.freeze()  # What the stages loaded is here to stay, so no collection need look at it.
        elif isinstance(report, Failed) and report.out_of_memory:
            os._exit(OUT_OF_MEMORY)
        with contextlib.suppress(OSError):
            self._channel.send(report)

    def claim(self, claims: Claims) -> list[Address]:
        grant = self._grants[claims.number] = queue.SimpleQueue()
        with contextlib.suppress(OSError):
            self._channel.send(claims)
        return grant.get().displaced

    def _take_orders(self) -> None:
        try:
            while True:
                self._pass_on(self._channel.receive())
        except EOFError:
            system.kill_process_tree(os.getpid())  # The runner is gone.
        except Exception as error:
            reason = f"a lane cannot read its orders: {describe_error(error)}"
            self.report(Failed(reason, out_of_memory=isinstance(error, MemoryError)))

    def _pass_on(self, message: Any) -> None:
        if isinstance(message, Granted):
            self._grants.pop(message.number).put(message)
        else:
            lane, order = message
            self._lanes[lane].put(order)


def _refuse_breakpoint(*arguments: object, **options: object) -> NoReturn:
    raise StageError(f"breakpoint() was called, but {DEBUGGER_ADVICE}", fatal=True)


def main(socket_fd: int, board_fd: int, runner: int) -> None:
    system.die_with_parent()  # A stage may never give the interpreter back, so only the kernel can be relied on.
    if os.getppid() != runner:
        sys.exit(1)
    for descriptor in (socket_fd, board_fd):
        os.set_inheritable(descriptor, False)
    gc.set_threshold(50_000)  # Documents are many and hold no cycles.
    channel = Channel(socket.socket(fileno=socket_fd))
    try:
        setup: Setup = channel.receive()
    except EOFError:
        return
    system.guard_programs(whole_group=True)
    if not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _refuse_breakpoint
    sys.path[:] = setup.import_path
    for name, level in setup.log_levels.items():
        logging.getLogger(name).setLevel(level)
    logging.root.addHandler(_LogForwarder(channel))
    logging.captureWarnings(True)
    try:
        spec, plans = pickle.loads(setup.pipeline)
    except Exception as error:
        advice = "Put the components in a module that can be imported, or set worker.processes to 0"
        channel.send(Failed(f"a lane process cannot load the pipeline: {describe_error(error)}. {advice}"))
        return
    _LaneProcess(channel, spec, plans, ProgressBoard(setup.lanes, slots_per_lane(plans), board_fd)).run()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
