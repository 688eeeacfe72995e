"""The program that a lane process runs: `python -m lucille.runtime.lanes.child SOCKET MARKERS RUNNER`."""

import contextlib
import gc
import logging
import mmap
import os
import pickle
import queue
import signal
import socket
import sys
import threading
from typing import Any

from lucille.errors import describe_error
from lucille.runtime.lanes.channel import Channel, Granted, Setup
from lucille.runtime.lanes.lane import Lane
from lucille.runtime.lanes.progress_slot import marker_in
from lucille.runtime.lanes.single_writer import OutputForwarder
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Claims, Failed, Ready, Report

_PR_SET_PDEATHSIG = 1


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
    def __init__(self, channel: Channel, job: LaneSpec, markers: mmap.mmap, lanes: range) -> None:
        self._channel = channel
        self._grants: dict[int, queue.SimpleQueue[Granted]] = {}
        self._lanes = [
            Lane(
                job,
                self._report,
                OutputForwarder(channel, job) if job.writes_in_runner else None,
                number=number,
                marker=marker_in(markers, index),
            )
            for index, number in enumerate(lanes)
        ]

    def run(self) -> None:
        threading.Thread(target=self._take_orders, name="lucille-orders", daemon=True).start()
        for lane in self._lanes:
            lane.thread.start()
        for lane in self._lanes:
            lane.thread.join()

    def _take_orders(self) -> None:
        try:
            while True:
                message: Any = self._channel.receive()
                if isinstance(message, Granted):
                    self._grants.pop(message.number).put(message)
                else:
                    index, order = message
                    self._lanes[index].put(order)
        except EOFError:
            os.killpg(0, signal.SIGKILL)  # The runner is gone.
        except Exception as error:
            self._report(Failed(f"a lane cannot read its orders: {describe_error(error)}"))

    def _report(self, report: Report) -> None:
        if isinstance(report, Claims):
            grant = self._grants[report.number] = queue.SimpleQueue()
        elif isinstance(report, Ready):
            gc.freeze()  # What the stages loaded is here to stay, so no collection need look at it.
        with contextlib.suppress(OSError):
            self._channel.send(report)
        if isinstance(report, Claims):
            report.displaced = grant.get().displaced


def _die_with(runner: int) -> None:
    """Has the kernel kill this process when the runner ends, as a stage may never give the interpreter back."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != runner:
        sys.exit(1)


def main(socket_fd: int, markers_fd: int, runner: int) -> None:
    _die_with(runner)
    for descriptor in (socket_fd, markers_fd):
        os.set_inheritable(descriptor, False)
    gc.set_threshold(50_000)  # Documents are many and hold no cycles.
    channel = Channel(socket.socket(fileno=socket_fd))
    try:
        setup: Setup = channel.receive()
    except EOFError:
        return
    sys.path[:] = setup.import_path
    for name, level in setup.log_levels.items():
        logging.getLogger(name).setLevel(level)
    logging.root.addHandler(_LogForwarder(channel))
    logging.captureWarnings(True)
    try:
        job = pickle.loads(setup.job)
    except Exception as error:
        advice = "Put the components in a module that can be imported, or set worker.processes to 0"
        channel.send(Failed(f"a lane process cannot load the pipeline: {describe_error(error)}. {advice}"))
        return
    _LaneProcess(channel, job, mmap.mmap(markers_fd, 0), setup.lanes).run()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
