"""The process of one run.

It reads a pickle of the run's id and config from standard input, and writes an Update a line to standard output. The
end of its input asks it to stop, and so it also stops if the server dies.
"""

import os
import pickle
import sys
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import BinaryIO

from lucille import ConfigError, ConnectorResult, hookimpl
from lucille.provisional import RunConfig, RunOptions, run_config, set_up_logging
from lucille_api.reports import ConnectorCounts, Outcome, Update
from lucille_api.summary import failure, outcome_of


class Reporter:
    def __init__(self, config: RunConfig, updates: int) -> None:
        self._pipelines = {each.name: each.pipeline.name for each in config.connectors if each.pipeline}
        self._updates = updates
        self._counts: dict[str, ConnectorCounts] = {}
        self._first_seen: dict[str, float] = {}

    @hookimpl
    def lucille_run_progress(self, connector: ConnectorResult) -> None:
        started = self._first_seen.setdefault(connector.name, time.monotonic())
        self.report([replace(connector, seconds=connector.seconds or time.monotonic() - started)])

    def report(self, connectors: Iterable[ConnectorResult], outcome: Outcome | None = None) -> None:
        for each in connectors:
            self._counts[each.name] = ConnectorCounts.model_validate(each)
            self._counts[each.name].pipeline = self._pipelines.get(each.name)
        _send(self._updates, Update(connectors=list(self._counts.values()), outcome=outcome))


def _send(updates: int, update: Update) -> None:
    try:
        with open(updates, "wb", closefd=False) as stream:
            stream.write(update.model_dump_json().encode() + b"\n")
    except BrokenPipeError:
        pass  # The server is gone, and the run is already stopping.


def _take_pipes() -> tuple[BinaryIO, int]:
    """Takes standard input and output for the server, so that a component that reads or prints cannot disturb it."""
    orders, updates = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, updates


def main() -> None:
    orders, updates = _take_pipes()
    run_id, stored = pickle.load(orders)
    stop_requested = threading.Event()

    def stop_at_end_of_input() -> None:
        os.read(orders.fileno(), 1)
        stop_requested.set()

    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    try:
        config = stored.validate()
    except ConfigError as error:
        _send(updates, Update(connectors=[], outcome=failure(run_id, f"The config is not valid:\n{error}")))
        sys.exit(2)
    set_up_logging(config, run_id)
    reporter = Reporter(config, updates)
    options = RunOptions(run_id=run_id, isolate=True, observers=[reporter], stop_requested=stop_requested)
    result = run_config(config, options)
    reporter.report(result.connectors, outcome_of(result))


if __name__ == "__main__":
    main()
