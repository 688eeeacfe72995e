"""A run without `worker.threads` adds lanes where they help, and is never the worse for trying."""

import contextlib
import json
import sys
from pathlib import Path

import psutil
import pytest

import lucille
from lucille import system
from lucille.runtime.scheduling import growth, growth_policy

PARTS = """
    import os, pathlib, signal, time
    from lucille import Document, Indexer, Stage

    class Work(Stage):
        '''It is slow until a file appears, so that a run lasts as long as its test needs.'''

        stateless = True

        until: str = "used-2"
        late_start: str = "fine"

        def start(self):
            pathlib.Path(f"started-{self.context.lane}").write_text(f"{os.getpid()} {self.context.lanes}")
            if self.context.lane > 1:
                match self.late_start:
                    case "raises":
                        raise OSError("the device is taken")
                    case "dies":
                        os._exit(9)
                    case "hangs":
                        time.sleep(1000)

        def stop(self):
            pathlib.Path(f"stopped-{self.context.lane}").touch()

        def process_document(self, doc):
            pathlib.Path(f"used-{self.context.lane}").touch()
            doc["lane"] = self.context.lane
            time.sleep(0.001 if os.path.exists(self.until) else 0.05)

    class Unsaid(Work):
        pass

    class Model(Stage):
        stateless = True

        loads_in: str

        def start(self):
            pathlib.Path(f"started-{self.context.lane}").touch()
            time.sleep(2 if self.loads_in == "start" else 0)

        def process_document(self, doc):
            time.sleep(2 if self.loads_in == "first call" and doc.id == "0" else 0.05)

    class Turn(Stage):
        '''Does something once, to the first document that lane 2 gets.'''

        stateless = True

        does: str

        def process_document(self, doc):
            if self.context.lane == 2 and not os.path.exists("turned"):
                pathlib.Path("turned").write_text(doc.id)
                if self.does == "run out of memory":
                    os.kill(os.getpid(), signal.SIGKILL)
                yield Document(f"{doc.id}-child" if self.does == "bear its own child" else "shared", lane=2)

    class Files(Indexer):
        stateless = True

        def send_to_index(self, operations):
            for each in operations:
                pathlib.Path(f"{each.id}.doc").write_text(str(each.body["lane"]))
"""
needs_two_cores = pytest.mark.skipif(system.available_cores() < 2, reason="it has one core")


@pytest.fixture
def run(project, monkeypatch):
    """Runs from Python, on what seems a machine of four cores."""
    project.write("lane_parts.py", PARTS)
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.delitem(sys.modules, "lane_parts", raising=False)
    monkeypatch.setattr(system.os, "sched_getaffinity", lambda pid: range(4), raising=False)
    monkeypatch.setattr(system, "_control_groups", lambda controller: [])
    monkeypatch.setattr(growth, "seconds_to_repay", lambda start_seconds: 0.1)

    def run(*stages, documents=1000, processes=2, indexer=None):
        config = {
            "connectors": [{"class": "SequenceConnector", "pipeline": "main", "numDocs": documents}],
            "pipelines": [{"name": "main", "stages": list(stages)}],
            "worker": {"processes": processes},
            **({"indexer": indexer} if indexer else {"indexer": {"type": "JSONL"}, "jsonl": {"path": "out.jsonl"}}),
        }
        result = lucille.run(config).raise_for_status().connectors[0]
        if not indexer:
            assert [doc["id"] for doc in project.indexed()] == list(map(str, range(documents)))
        return result

    return run


def work(**settings):
    return {"class": "lane_parts.Work", **settings}


def lanes_that(did):
    return sorted(int(path.name.partition("-")[2]) for path in Path().glob(f"{did}-*"))


def test_lanes_are_added_up_to_the_most_and_the_file_keeps_its_order(run):
    result = run(work(until="used-3"), processes=3)
    assert result.lanes == 3
    assert lanes_that("used") == lanes_that("stopped") == [1, 2, 3]
    assert Path("started-1").read_text().split()[1] == "3"


def test_a_small_job_starts_its_stages_once(run):
    assert run(work(), documents=2).lanes == 1
    assert lanes_that("started") == [1]


@pytest.mark.parametrize("loads_in", ["start", "first call"])
def test_a_model_is_not_loaded_again_for_less_work_than_that_takes(run, monkeypatch, loads_in):
    monkeypatch.setattr(growth, "seconds_to_repay", growth_policy.seconds_to_repay)
    run({"class": "lane_parts.Model", "loadsIn": loads_in}, documents=30)
    assert lanes_that("started") == [1]


def test_lanes_that_would_be_threads_are_not_added(run):
    assert run(work(), documents=20, processes=None).lanes == 1
    assert lanes_that("started") == [1]


def test_no_lane_is_added_that_the_memory_would_not_hold(run, monkeypatch):
    monkeypatch.setattr(system, "free_memory_bytes", lambda: 10 * 2**20)
    result = run(work(until="never"), documents=60)
    assert lanes_that("started") == [1]
    assert result.lanes == 1
    assert "another would come too near the limit of" in result.bottleneck


@pytest.mark.parametrize("late_start", ["raises", "dies", "hangs"])
def test_the_run_goes_on_without_a_lane_that_cannot_start(run, late_start):
    result = run(work(until="started-2", lateStart=late_start), processes=4)
    assert (result.lanes, result.succeeded) == (1, 1000)
    assert (lanes_that("started"), lanes_that("used")) == ([1, 2], [1])
    assert not psutil.pid_exists(int(Path("started-2").read_text().split()[0]))


@pytest.mark.parametrize(
    ("does", "lanes_at_the_end"),
    [("bear its own child", {"1", "2"}), ("bear a shared child", {"1"}), ("run out of memory", {"1"})],
)
def test_the_rest_goes_through_one_lane_where_more_might_do_harm(run, does, lanes_at_the_end):
    turn = {"class": "lane_parts.Turn", "does": does}
    assert run(work(), turn, documents=3000, indexer={"class": "lane_parts.Files"}).lanes == 2
    later = range(int(Path("turned").read_text()) + 1000, 3000)
    assert {Path(f"{number}.doc").read_text() for number in later} == lanes_at_the_end


@needs_two_cores
def test_the_command_adds_lanes_and_says_so(project):
    project.write("lane_parts.py", PARTS)
    project.configure("{class: lane_parts.Work}", documents=2000)

    done = project.lucille("run", "--report", "report.json")

    assert f"with {project.report()['lanes']} lanes" in done.stdout
    assert [int(doc["id"]) for doc in project.indexed()] == list(range(2000))
    assert {1, 2} <= {doc["lane"] for doc in project.indexed()}


@needs_two_cores
def test_the_summary_names_the_stage_that_keeps_the_run_at_one_lane(project):
    project.write("lane_parts.py", PARTS)
    project.configure("{class: Timestamp, destField: at}, {class: lane_parts.Unsaid}", documents=40)

    done = project.lucille("run")

    assert "Lanes were not added, as Unsaid does not say that it keeps nothing between documents" in done.stdout
    assert lanes_that("started") == [1]


@needs_two_cores
def test_lanes_that_were_added_stay_up_between_runs(project):
    project.write("lane_parts.py", PARTS)
    project.write("rows.jsonl", "".join(f'{{"id": "{number}"}}\n' for number in range(2000)))
    project.write(
        "lucille.conf",
        """
        connectors: [{class: JSONConnector, pipeline: main, jsonPath: rows.jsonl, sync {}}]
        pipelines: [{name: main, stages: [{class: lane_parts.Work}]}]
        worker.processes: 2
        """,
    )
    process = project.start("run", "--every", "1s", "--report", "report.json")

    def report():
        with contextlib.suppress(OSError, ValueError):
            return json.loads(Path("report.json").read_text())["connectors"][0]

    first_pid = project.wait_for(lambda: Path("used-2").exists() and Path("started-2").read_text())
    idle = project.wait_for(lambda: (latest := report()) and latest["unchanged"] and latest)
    process.terminate()
    project.finish(process)

    assert (idle["lanes"], Path("started-2").read_text()) == (2, first_pid)
    assert lanes_that("stopped") == [1, 2]
