"""The record of a test run, with which a second run does only what `--no-servers` left out of the first."""

import json
from collections import Counter
from pathlib import Path

import pytest

from lucille_testing.servers._install import LEFT_OUT


class OutcomeRecorder:
    """The pytest plugin that writes the ids of the tests that passed, and how many were left out for want of what."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._passed: set[str] = set()
        self._left_out: Counter[str] = Counter()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when == "call":
            self._passed.add(report.nodeid)
        elif report.failed:
            self._passed.discard(report.nodeid)
        elif report.skipped and isinstance(report.longrepr, tuple):
            _, _, reason = report.longrepr
            if LEFT_OUT in reason:
                self._left_out[reason.partition(LEFT_OUT)[2]] += 1

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        complete = exitstatus == pytest.ExitCode.OK and not self._left_out
        record = {"complete": complete, "passed": sorted(self._passed), "left_out": self._left_out}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text(json.dumps(record), "utf-8")


def read_passed(path: Path) -> set[str]:
    return set(json.loads(path.read_text("utf-8"))["passed"])
