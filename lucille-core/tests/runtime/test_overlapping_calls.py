"""`concurrency`, `rateLimit`, async stages and fatal errors."""

import asyncio
import itertools
import threading
import time
from collections import Counter

import pytest

from lucille import ConfigError, Document, Stage, StageError
from lucille.components.rate_limit import seconds_between_calls
from lucille_testing import process, run_stages, start_stage
from lucille_testing.components import stop_stage

PATIENCE = 60


def numbered(count):
    return [Document(str(number)) for number in range(count)]


def ids(docs):
    return [doc.id for doc in docs]


def split_into(count):
    def split(doc):
        return [Document(f"{doc.id}-{number}") for number in range(count)]

    return split


@pytest.mark.parametrize("among", ["documents", "children"])
def test_as_many_calls_as_asked_are_in_flight_and_no_more(among):
    barrier, inside, seen = threading.Barrier(8, timeout=PATIENCE), set(), []

    class Meet(Stage):
        def process_document(self, doc):
            inside.add(doc.id)
            seen.append(len(inside))
            barrier.wait()
            inside.remove(doc.id)

    if among == "documents":
        history = run_stages([Meet(concurrency=8)], numbered(32))
    else:
        history = run_stages([split_into(31), Meet(concurrency=8)], numbered(1))
    assert (len(history.indexed), max(seen)) == (32, 8)


def test_a_slow_call_holds_up_neither_the_other_calls_nor_the_order():
    last_is_done = threading.Event()

    class FirstIsSlow(Stage):
        def process_document(self, doc):
            if doc.id == "0":
                assert last_is_done.wait(PATIENCE)
            if doc.id == "7":
                raise ValueError("no good")
            yield Document(f"{doc.id}-child")
            if doc.id == "59":
                last_is_done.set()

    history = run_stages([FirstIsSlow(concurrency=4)], numbered(60))
    assert ids(history.indexed) == [each for n in range(60) if n != 7 for each in (f"{n}-child", str(n))]
    assert ids(history.failed) == ["7"]


def test_async_calls_overlap_on_the_loop_that_started_the_stage():
    events = []

    class Meet(Stage):
        async def start(self):
            self.barrier = asyncio.Barrier(8)
            events.append(asyncio.get_running_loop())

        async def process_document(self, doc):
            await asyncio.wait_for(self.barrier.wait(), PATIENCE)
            self.context.count("calls")
            if doc.id == "3":
                raise SystemExit("not the whole run")
            yield Document(f"{doc.id}-child")

        async def stop(self):
            events.append(asyncio.get_running_loop())

    history = run_stages([Meet(concurrency=8)], numbered(16))
    assert ids(history.indexed) == [each for n in range(16) if n != 3 for each in (f"{n}-child", str(n))]
    assert history.result.connectors[0].counters == {"calls": 16}
    assert events == [events[0]] * 2


def test_an_async_stage_can_be_tested_alone():
    class Mark(Stage):
        async def process_batch(self, docs):
            await asyncio.sleep(0)
            docs[0]["seen"] = True

    stage, doc = start_stage(Mark), Document("1")
    assert (process(stage, doc), doc["seen"]) == ([], True)
    stop_stage(stage)


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_call_with_very_many_children_hands_them_on_as_it_goes(kind):
    made, lead = [0], []

    def children(doc):
        for number in range(5000):
            made[0] += 1
            yield Document(f"{doc.id}-{number}")

    class Plain(Stage):
        def process_document(self, doc):
            return children(doc)

    class Async(Stage):
        async def process_document(self, doc):
            return children(doc)

    stage = (Plain if kind == "plain" else Async)(concurrency=2)
    history = run_stages([stage, lambda doc: lead.append(made[0] - len(lead))], numbered(1))
    assert ids(history.indexed) == [f"0-{number}" for number in range(5000)] + ["0"]
    assert max(lead) <= 2000


def batch_stage(kind, function, **settings):
    class Plain(Stage):
        def process_batch(self, docs):
            return function(docs)

    class Async(Stage):
        async def process_batch(self, docs):
            return function(docs)

    return (Async if kind == "async" else Plain)(concurrency=1 if kind == "serial" else 2, **settings)


@pytest.mark.parametrize("kind", ["serial", "threads", "async"])
def test_one_bad_document_in_a_batch_is_found_by_halving(kind):
    calls, done = [], Counter()

    def call(docs):
        calls.append(len(docs))
        if "0-77" in ids(docs):
            raise ValueError("refused")
        done.update(ids(docs))

    history = run_stages([split_into(127), batch_stage(kind, call)], numbered(1))
    assert (ids(history.failed), len(history.indexed), set(done.values())) == (["0-77"], 127, {1})
    assert len(calls) == 15
    assert history.result.connectors[0].stages[1].documents == 128


@pytest.mark.parametrize("kind", ["serial", "threads", "async"])
def test_a_fatal_error_ends_the_run_with_the_rest_pending(kind):
    calls = []

    def call(docs):
        calls.append(docs)
        raise StageError("the key is refused", fatal=True)

    result = run_stages([batch_stage(kind, call, name="paid")], numbered(500)).result
    counts = result.connectors[0]
    assert 'stage "paid": the key is refused' in result.error
    assert (counts.failed, counts.pending) == (0, counts.published)
    assert len(calls) <= 2


@pytest.mark.parametrize("kind", ["serial", "threads", "async"])
@pytest.mark.parametrize("count", [1, 5])
def test_documents_returned_from_process_batch_are_refused(kind, count):
    result = run_stages([batch_stage(kind, lambda docs: [doc.copy() for doc in docs])], numbered(count)).result
    assert "process_batch returned a list" in result.error


TROUBLE = """
    import asyncio, os, time
    from lucille import Stage

    def misbehave(stage, doc):
        stage.context.count("calls")
        if doc.id == "10":
            os._exit(7)
        return 1000 if doc.id == "30" else 0.01

    class Threads(Stage):
        def process_document(self, doc):
            time.sleep(misbehave(self, doc))

    class Tasks(Stage):
        async def process_document(self, doc):
            await asyncio.sleep(misbehave(self, doc))
"""


@pytest.mark.parametrize("stage", ["Threads", "Tasks"])
def test_a_crash_and_a_hang_among_overlapping_calls_cost_two_documents(project, stage):
    project.write("mine.py", TROUBLE)
    project.configure(f"{{class: mine.{stage}, name: s, concurrency: 8}}", "worker.maxProcessingSecs: 1", documents=60)

    assert project.lucille("run", "--report", "report.json").returncode == 3

    assert [int(doc["id"]) for doc in project.indexed()] == [n for n in range(60) if n not in (10, 30)]
    crash, hang = project.failures()
    assert (crash["id"], crash["stage"], hang["id"], hang["stage"]) == ("10", "s", "30", "s")
    assert "code 7" in crash["reason"]
    assert "maxProcessingSecs" in hang["reason"]
    assert project.report()["counters"] == {"calls": 58}


@pytest.mark.parametrize(("prefix", "concurrency"), [("", 1), ("", 12), ("async ", 12)])
def test_a_rate_limit_holds_across_processes_and_its_waits_are_no_time_out(project, prefix, concurrency):
    project.write(
        "mine.py",
        f"""
        import time
        from lucille import Stage

        class Call(Stage):
            def start(self):
                self.started = time.monotonic()

            {prefix}def process_document(self, doc):
                doc["started"], doc["called"] = self.started, time.monotonic()
        """,
    )
    stage = f'{{class: mine.Call, concurrency: {concurrency}, rateLimit: "720/m"}}'
    project.configure(stage, "worker {threads: 3, processes: 2, maxProcessingSecs: 1}", documents=20)

    run = project.lucille("run")

    assert (run.returncode, "Starting another" in run.stderr) == (0, False)
    docs = project.indexed()
    ready = max(doc["started"] for doc in docs)
    # A call may be late, but none is ever before its turn.
    assert all(at >= ready + turn / 12 for turn, at in enumerate(sorted(doc["called"] for doc in docs)))


def test_a_stage_may_spend_its_rate_on_some_calls_only():
    class Rarely(Stage):
        limits_own_rate = True

        def process_document(self, doc):
            if doc.id in ("0", "40"):
                self.rate_limiter.wait()
            doc["at"] = time.monotonic()

    before = time.monotonic()
    docs = run_stages([Rarely(rate_limit="4/s")], numbered(5000)).indexed
    assert docs[40]["at"] >= before + 0.25
    assert len(docs) == 5000


def test_rates_as_people_write_them():
    written = ["600/m", "10/s", "600 / min", "600 per minute", "36000/H", "50/5s", "864000/d"]
    assert set(map(seconds_between_calls, written)) == {0.1}
    for wrong in ["600", "0/s", "5/0s", "5/week", "-1/s"]:
        with pytest.raises(ConfigError, match='such as "600/m"'):
            Stage(rate_limit=wrong)


def test_two_overlapping_stages_around_a_plain_one_keep_the_order():
    class Mark(Stage):
        def process_document(self, doc):
            time.sleep(int(doc.id.partition("-")[0]) % 3 / 1000)
            doc[self.name] = True

    stages = [Mark(name="a", concurrency=5), split_into(2), Mark(name="b", concurrency=3)]
    history = run_stages(stages, numbered(200))
    expected = itertools.chain.from_iterable((f"{n}-0", f"{n}-1", str(n)) for n in range(200))
    assert ids(history.indexed) == list(expected)
    assert all(doc["b"] for doc in history.indexed)


def test_preview_awaits_an_async_stage(project):
    project.write("mine.py", "import lucille\nclass A(lucille.Stage):\n  async def process_document(s, d): d['x'] = 42")
    project.configure("{class: mine.A}")
    assert "42" in project.lucille("preview").stdout
