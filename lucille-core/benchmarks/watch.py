"""`lucille run --watch` on a folder of generated files: how soon an edit is found, and what waiting costs."""

import argparse
import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import data
import psutil
from measuring import LUCILLE
from run import configure

import lucille

IDLE_SECONDS = 30


@contextlib.contextmanager
def watching(count: int) -> Iterator[tuple[Path, psutil.Process]]:
    """A watch whose first run has ended."""
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder)
        data.write_files(site, count)
        config = configure(site, "files", "indexer.type: SQLite\nsync {}")
        command = [LUCILLE, "run", config, "--watch", "-q", "--report", "report.json"]
        with subprocess.Popen(command, cwd=site, stdout=subprocess.DEVNULL) as process:
            try:
                wait_for((site / "report.json").exists)
                yield site, psutil.Process(process.pid)
            finally:
                process.terminate()


def wait_for(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.02)


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def seconds_until_found(site: Path, word: str) -> float:
    started = time.perf_counter()
    (site / "files/0/note-0.txt").write_text(word, encoding="utf-8")
    with lucille.open_index(site / "lucille.db") as index:
        wait_for(lambda: index.search(word))
    return time.perf_counter() - started


def edits_and_idling(count: int) -> None:
    with watching(count) as (site, process):
        delays = [seconds_until_found(site, f"zebra{letter}") for letter in "abcdefghi"]
        usual = statistics.median(delays)
        print(f"An edit among {count:,} files is found after {usual:.1f} s, and at most {max(delays):.1f} s.")
        time.sleep(5)  # The last run ends.
        before = sum(sum(each.cpu_times()[:2]) for each in family(process))
        time.sleep(IDLE_SECONDS)
        used = sum(sum(each.cpu_times()[:2]) for each in family(process)) - before
        print(f"An idle watch takes {used / IDLE_SECONDS:.2%} of a core.")


def many_runs(runs: int) -> None:
    """Files are edited in turn, so that one of them has always just settled."""
    with watching(100) as (site, process):
        seen: set[str] = set()
        sizes = {}
        edits = 0
        while len(seen) < runs:
            edits += 1
            (site / f"files/0/note-{edits % 100}.txt").write_text(f"edit {edits}", encoding="utf-8")
            time.sleep(0.04)
            with contextlib.suppress(ValueError):  # It is being written.
                seen.add(json.loads((site / "report.json").read_text(encoding="utf-8"))["runId"])
            if len(seen) in (runs // 10, runs):
                sizes[len(seen)] = sum(each.memory_info().rss for each in family(process)) / 1e6
        print("Memory: " + ", ".join(f"{size:.0f} MB after {number:,} runs" for number, size in sizes.items()) + ".")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["edits", "memory"])
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    if arguments.part == "edits":
        edits_and_idling(round(100_000 * arguments.scale))
    else:
        many_runs(round(1000 * arguments.scale))
