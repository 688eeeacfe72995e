"""Promises 1, 3 and 5, with real processes."""

import os
import signal
import subprocess

import psutil
import pytest

TROUBLE = """
    import ctypes, os, re
    from lucille import Stage

    class Trouble(Stage):
        def process_document(self, doc):
            if doc.id == "100":
                raise ValueError("no good")
            if doc.id == "300":
                os._exit(7)
            if doc.id == "500":
                ctypes.string_at(0)
            if doc.id == "700":
                re.match("(a+)+$", "a" * 99 + "b")  # It never gives the interpreter back.
"""

WAITING = """
    import os, pathlib, re, time
    from lucille import Stage

    class Wait(Stage):
        spin: bool = False

        def process_document(self, doc):
            if doc.id == "500" and not os.path.exists("go"):
                pathlib.Path("pid.tmp").write_text(str(os.getpid()))
                os.rename("pid.tmp", "pid")
                if self.spin:
                    re.match("(a+)+$", "a" * 99 + "b")
                while not os.path.exists("go"):
                    time.sleep(0.01)

        def stop(self):
            pathlib.Path("stopped").touch()
"""


def lane_at_document_500(project):
    project.wait_for((project.folder / "pid").exists)
    return psutil.Process(int((project.folder / "pid").read_text()))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("worker", ["threads: 2, processes: 2", "threads: 3, processes: 1"])
def test_four_bad_documents_cost_four_documents_and_replay_brings_them_back(project, worker):
    project.write("mine.py", TROUBLE)
    stages = "{class: SetStaticValues, staticValues.seen: 1}, {class: mine.Trouble, name: trouble}"
    project.configure(stages, f"worker {{{worker}, maxProcessingSecs: 2}}", documents=1000)

    assert project.lucille("run", "--report", "report.json").returncode == 3

    bad = {"100": "ValueError: no good (mine.py:7)", "300": "code 7", "500": "SIGSEGV", "700": "maxProcessingSecs"}
    assert sorted(int(doc["id"]) for doc in project.indexed()) == [n for n in range(1000) if str(n) not in bad]
    report = project.report()
    assert (report["succeeded"], report["failed"], report["stages"][1]["errors"]) == (996, 4, 4)
    failures = project.failures()
    assert [(each["id"], each["stage"], each["document"]) for each in failures] == [
        (doc_id, "trouble", {"id": doc_id}) for doc_id in bad
    ]
    assert all(bad[each["id"]] in each["reason"] for each in failures)

    project.write("mine.py", "import lucille\nclass Trouble(lucille.Stage):\n  def process_document(self, doc): pass")
    assert project.lucille("replay").returncode == 0
    assert sorted(int(doc["id"]) for doc in project.indexed()) == list(range(1000))
    assert project.failures() == []


@pytest.mark.parametrize("culprit", ["process_batch", "indexer"])
def test_the_document_that_crashes_a_whole_batch_is_found(project, culprit):
    project.write(
        "mine.py",
        f"""
        import os
        from lucille import Indexer, Stage

        class Model(Stage):
            def process_batch(self, docs):
                if {culprit == "process_batch"} and any(doc.id == "9" for doc in docs):
                    os._exit(1)

        class Files(Indexer):
            def send_to_index(self, operations):
                for operation in operations:
                    if {culprit == "indexer"} and operation.id == "9":
                        os._exit(1)
                    open(f"{{operation.id}}.doc", "w").close()
        """,
    )
    project.configure("{class: mine.Model, name: model}", "indexer.class: mine.Files", documents=40)

    assert project.lucille("run").returncode == 3

    assert {int(path.stem) for path in project.folder.glob("*.doc")} == set(range(40)) - {9}
    blamed = "model" if culprit == "process_batch" else "indexer"
    assert [(each["id"], each["stage"]) for each in project.failures()] == [("9", blamed)]


def test_a_crash_among_children_writes_none_of_them_twice(project):
    project.write(
        "mine.py",
        """
        import os
        from lucille import Document, Stage

        class Burst(Stage):
            def process_document(self, doc):
                for number in range(3000):
                    if number == 2500 and not os.path.exists("crashed"):
                        open("crashed", "w").close()
                        os._exit(1)
                    yield Document(f"{doc.id}-{number}")
        """,
    )
    project.configure("{class: mine.Burst}", documents=1)

    assert project.lucille("run", "--report", "report.json").returncode == 0

    assert [doc["id"] for doc in project.indexed()] == [f"0-{number}" for number in range(3000)] + ["0"]
    assert project.report()["children"] == 3000


def test_killing_a_lane_from_outside_loses_nothing(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait}", "worker.threads: 2", documents=3000)
    run = project.start("run", "--report", "report.json")
    lane_at_document_500(project).kill()
    (project.folder / "go").touch()

    assert project.finish(run).returncode == 0
    assert sorted(int(doc["id"]) for doc in project.indexed()) == list(range(3000))
    assert project.report()["succeeded"] == 3000


def test_killing_the_runner_leaves_no_process(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait, spin: true}", "worker {threads: 2, processes: 2}", documents=1000)
    run = project.start("run")
    lane_at_document_500(project)
    lanes = psutil.Process(run.pid).children(recursive=True)
    assert len(lanes) >= 2

    run.kill()

    project.wait_for(lambda: all(map(is_gone, lanes)))


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_drains_what_is_in_flight(project, number, exit_code):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait}", documents=10**9)
    run = project.start("run", "-q", "--report", "report.json")
    lane_at_document_500(project)
    run.send_signal(number)
    project.wait_for(lambda: "Stopping" in run.stderr.readline())
    (project.folder / "go").touch()

    assert project.finish(run).returncode == exit_code
    report = project.report()
    assert (report["status"], report["pending"]) == ("failure", 0)
    assert report["succeeded"] == report["published"] > 500
    assert (project.folder / "stopped").exists()


def test_draining_has_a_deadline(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait, spin: true}", "runner.drainSecs: 0.2", documents=1000)
    run = project.start("run", "--report", "report.json")
    lane = lane_at_document_500(project)
    run.terminate()

    assert project.finish(run).returncode == 143
    assert project.report()["pending"] > 0
    assert is_gone(lane)


def test_a_second_signal_kills(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait}", "runner.drainSecs: 1000", documents=1000)
    run = project.start("run", "-q")
    lane = lane_at_document_500(project)
    run.send_signal(signal.SIGINT)
    project.wait_for(lambda: "Stopping" in run.stderr.readline())
    run.send_signal(signal.SIGINT)

    assert project.finish(run).returncode == 130
    project.wait_for(lambda: is_gone(lane))


def test_exit_on_timeout_ends_the_run(project):
    project.write("mine.py", WAITING)
    project.configure(
        "{class: mine.Wait, name: slow}", "worker {maxProcessingSecs: 1, exitOnTimeout: true}", documents=600
    )
    result = project.lucille("run")
    assert result.returncode == 1
    assert 'in stage "slow"' in result.stdout


def test_three_deaths_at_start_up_end_the_run_before_the_index_is_touched(project):
    project.write("mine.py", "import os, lucille\nclass Dies(lucille.Stage):\n  def start(self): os._exit(5)")
    project.write("out.jsonl", '{"id": "from yesterday"}\n')
    project.configure("{class: mine.Dies}")
    result = project.lucille("run")
    assert result.returncode == 1
    assert "died 3 times while starting; the last time, it exited with code 5" in result.stdout
    assert project.indexed() == [{"id": "from yesterday"}]


def test_a_lane_logs_through_the_runner_and_ignores_modules_in_the_working_directory(project):
    project.write("pickle.py", "raise SystemExit('not the real one')")
    project.write(
        "mine.py",
        """
        import os, threading
        from pydantic import SecretStr
        from lucille import Stage

        class Chatty(Stage):
            phrase: SecretStr

            def process_document(self, doc):
                self.context.log.info("using %s in process %d", self.phrase.get_secret_value(), os.getpid())
                self.context.count("greetings")
                if doc.id == "1":
                    doc["lock"] = threading.Lock()
                if doc.id == "2":
                    raise ValueError(self.phrase.get_secret_value())
        """,
    )
    project.configure("{class: mine.Chatty, phrase: open-sesame}", documents=3)
    run = project.start("run", "--report", "report.json")
    result = project.finish(run)

    assert result.stderr.count("using ******** in process") == 3
    assert f"process {run.pid}\n" not in result.stderr
    assert project.report()["counters"] == {"greetings": 3}
    assert [doc["id"] for doc in project.indexed()] == ["0"]
    assert "not plain data" in project.failures()[0]["reason"]
    stored = b"".join(path.read_bytes() for path in (project.folder / ".lucille").iterdir())
    assert "open-sesame" not in result.stdout + result.stderr + stored.decode("latin-1")


def test_a_second_run_of_a_config_exits_and_names_the_first(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait}, {class: CreateChildrenStage, failAfter: 0}", documents=501)
    first = project.start("run", "-q")
    project.wait_for((project.folder / ".lucille/state.db").exists)

    second = project.lucille("run")

    assert second.returncode == 1
    assert f"process {first.pid} on" in second.stdout
    assert os.stat(".lucille").st_mode & 0o077 == os.stat(".lucille/state.db").st_mode & 0o077 == 0  # noqa: PTH116


def test_a_signal_ends_a_run_whose_stage_never_starts(project):
    start = "def start(self): open('starting', 'w').close(); time.sleep(9999)"
    project.write("mine.py", f"import time, lucille\nclass Stuck(lucille.Stage):\n  {start}")
    project.configure("{class: mine.Stuck}")
    run = project.start("run")
    project.wait_for((project.folder / "starting").exists)
    run.terminate()
    assert project.finish(run).returncode == 143


def test_a_value_that_the_runner_could_not_unpickle_costs_one_document(project):
    project.write(
        "mine.py",
        """
        import lucille

        class Odd(Exception):
            def __init__(self, one, two):
                super().__init__(one)

        class Keep(lucille.Stage):
            def process_document(self, doc):
                if doc.id == "3":
                    doc.fields["error"] = Odd(1, 2)
        """,
    )
    project.configure("{class: mine.Keep}")
    assert project.lucille("run").returncode == 3
    assert ([each["id"] for each in project.failures()], len(project.indexed())) == (["3"], 9)


def test_a_run_may_inherit_an_ignored_sigchld(project):
    project.configure()
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        run = project.start("run")
    finally:
        signal.signal(signal.SIGCHLD, previous)
    assert project.finish(run).returncode == 0


@pytest.mark.parametrize("processes", [0, 1])
def test_a_program_that_a_stage_started_ends_with_a_killed_runner(project, processes):
    project.write(
        "mine.py",
        """
        import os, pathlib, subprocess, lucille

        class Run(lucille.Stage):
            def process_document(self, doc):
                programs = [subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)]
                pathlib.Path("pids.tmp").write_text(" ".join(str(each.pid) for each in programs))
                os.rename("pids.tmp", "pids")
                programs[0].wait()
        """,
    )
    project.configure("{class: mine.Run}", f"worker.processes: {processes}")
    run = project.start("run")
    project.wait_for((project.folder / "pids").exists)
    programs = [psutil.Process(int(pid)) for pid in (project.folder / "pids").read_text().split()]

    run.kill()

    project.wait_for(lambda: all(map(is_gone, programs)))


def test_a_document_that_runs_a_lane_out_of_memory_fails_alone_and_the_limit_is_named(project):
    project.write(
        "mine.py",
        """
        import lucille

        class TooLarge:
            def __reduce__(self):
                raise MemoryError

        class Grow(lucille.Stage):
            def process_document(self, doc):
                if doc.id == "2":
                    doc["text"] = "x" * 2**62
                if doc.id == "5":
                    doc.fields["text"] = TooLarge()
        """,
    )
    project.configure("{class: mine.Grow}")
    assert project.lucille("run").returncode == 3
    failures = project.failures()
    assert ([each["id"] for each in failures], len(project.indexed())) == (["2", "5"], 8)
    assert all("more memory than the limit of" in each["reason"] for each in failures)


def test_what_is_counted_after_the_last_batch_is_in_the_summary(project):
    project.write(
        "mine.py",
        """
        import lucille

        class Last(lucille.Stage):
            def process_document(self, doc):
                pass

            def stop(self):
                self.context.count("stops")

        class Counting(lucille.Indexer):
            def send_to_index(self, operations):
                self.context.count("sent", len(operations))
        """,
    )
    project.configure("{class: mine.Last}", "indexer.class: mine.Counting\nworker.threads: 2", documents=500)
    assert project.lucille("run", "--report", "report.json").returncode == 0
    assert project.report()["counters"] == {"stops": 2, "sent": 500}


@pytest.mark.parametrize("call", ["breakpoint()", "import pdb; pdb.set_trace()"])
def test_a_breakpoint_says_how_to_get_a_prompt_and_that_works(project, call):
    project.write(
        "mine.py", f"import lucille\nclass S(lucille.Stage):\n def process_document(s, doc):\n  {call}\n  pass"
    )
    project.configure("{class: mine.S}", documents=1)
    refused = project.lucille("run")
    assert (refused.returncode, "-Dworker.processes=0" in refused.stdout) == (1, True)

    command = project.command("run", "-Dworker.processes=0")
    debugged = subprocess.run(command, input="p 'at ' + doc.id\nc\n", capture_output=True, text=True, check=True)
    assert "(Pdb) 'at 0'" in debugged.stdout


def test_the_status_line_says_which_stage_and_document_the_run_waits_for(project):
    project.write("mine.py", WAITING)
    project.configure("{class: mine.Wait, name: slow, concurrency: 4}", "log.seconds: 0.1", documents=600)
    run = project.start("run")
    project.wait_for(lambda: 'waiting for stage "slow" for "500"' in run.stderr.readline())
    (project.folder / "go").touch()
    assert project.finish(run).returncode == 0
