"""Processes, the broker and the index die, and members come and go."""

import signal

import pytest
from deployment import counts, until
from parts import brood_of


@pytest.mark.parametrize(
    ("roles", "count"),
    [
        (("worker", "indexer"), 8000),
        pytest.param(("worker", "indexer"), 35_000, marks=pytest.mark.slow),
        pytest.param(("worker-indexer", "worker-indexer"), 35_000, marks=pytest.mark.slow),
    ],
    ids=["apart", "apart-long", "hybrid-long"],
)
def test_nothing_is_lost_and_the_last_version_wins(site, broker, postgres_server, roles, count):
    del site.config["worker"]
    site.create_topics(site.source, site.dest, partitions=4)
    site.connector("parts.Feed", count=count, versions=3)
    site.stages("parts.Brood")
    site.config["publisher"] = {"queueCapacity": 2000}
    first = [site.start(role).says("Reading") for role in roles]
    run = site.start_run("--distributed")

    def replace(position):
        first[position].kill()
        site.start(roles[position])

    def crash_broker():
        broker.kill()
        broker.start()

    mishaps = [
        lambda: replace(0),
        lambda: replace(1),
        lambda: site.start(roles[0]),
        crash_broker,
        postgres_server.restart,
    ]
    for number, mishap in enumerate(mishaps, 1):
        until(lambda: site.index_size() >= number * count // 8)  # noqa: B023
        assert run.poll() is None, "the run must still be going"
        mishap()

    report, expected = site.report_of(run, seconds=600), brood_of(count, version=3)
    assert site.index() == expected
    assert counts(report) == {
        "published": 3 * count,
        "children": 3 * count // 5,
        "succeeded": 3 * len(expected),
        "dropped": 3 * count // 50,
    }


def test_polling_goes_on_during_a_slow_document_and_nothing_after_it_is_committed(site):
    site.stages("parts.Obey")
    site.config["kafka"] |= {"maxPollIntervalSecs": 2, "consumer": {}}
    site.config["worker"] = {"threads": 2}
    ids = ["slow", *map(str, range(300))]
    site.produce(site.source, {"id": "slow", "waitFor": "go"}, *({"id": each} for each in ids[1:]))
    worker = site.start("worker-indexer")
    until(site.index_size)
    site.outlast_a_member_that_does_not_poll(site.source)
    assert site.committed(site.source) == 0
    (site.folder / "go").touch()
    until(lambda: site.committed(site.source) == len(ids))
    assert sorted(site.seen()) == sorted(ids)
    assert worker.log.count("Reading") == 1


def test_a_slow_document_outlives_a_rebalance_that_leaves_its_partition_alone(site):
    site.stages("parts.Obey")
    site.produce(site.source, {"id": "slow", "waitFor": "go"})
    site.start("worker")
    until(site.seen)
    site.start("indexer").says("Reading")
    (site.folder / "go").touch()
    until(lambda: site.committed(site.dest) == 1)
    assert site.seen() == ["slow"]


def test_a_member_that_lost_its_partition_does_not_write_an_old_version(site):
    del site.config["worker"]
    site.stages("parts.Obey")
    site.config["kafka"]["consumer"]["session.timeout.ms"] = 2000
    site.produce(site.source, {"id": "a", "version": 1, "waitFor": "go"}, {"id": "a", "version": 2})
    expelled = site.start("worker-indexer")
    until(site.seen)
    expelled.send_signal(signal.SIGSTOP)
    site.stages()
    heir = site.start("worker-indexer")
    until(lambda: site.committed(site.source) == 2)
    expelled.send_signal(signal.SIGCONT)
    expelled.says("expelled")
    heir.stop()
    (site.folder / "go").touch()
    site.produce(site.source, {"id": "b", "version": 1})
    until(lambda: site.committed(site.source) == 3)
    assert site.index() == {"a": 2, "b": 1}


@pytest.mark.slow
def test_without_the_broker_a_run_gives_up_and_a_worker_can_be_stopped(site, broker):
    site.connector("parts.Feed", count=5)
    worker = site.start("worker").says("Reading")
    run = site.start_run("--distributed")
    until(lambda: site.committed(site.source) == 5)
    run.says('Waiting for, among others: "d0"')
    broker.kill()
    try:
        worker.stop()
        report = site.report_of(run, 1, seconds=300)
    finally:
        broker.start()
    assert "cannot reach Kafka" in report["error"]
    assert counts(report) == {"published": 5, "pending": 5}


def test_an_index_that_stays_down_commits_nothing(site, postgres_server):
    site.config["indexer"]["maxRetries"] = 1
    service = site.start("worker-indexer").says("Reading")
    postgres_server.stop()
    try:
        site.produce(site.source, {"id": "a"})
        assert service.wait(60) == 1
    finally:
        postgres_server.start()
    assert "the index stayed unavailable" in service.log
    assert (site.committed(site.source), site.records(site.fail)) == (0, [])
