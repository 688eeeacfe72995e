"""Runs through Kafka, with the real commands, a real broker and PostgreSQL as the index."""

import json
import sys

import pytest
from deployment import counts, until
from parts import brood_of

MODES = {"external": [], "distributed": ["worker", "worker", "indexer"], "hybrid": ["worker-indexer"] * 2}


def run_in(site, mode, **expected):
    services = [site.start(command) for command in MODES[mode]]
    report = site.run("--distributed" if services else "--external", **expected)
    for service in services:
        service.says("has started").stop()
    return report


@pytest.mark.parametrize("count", [3000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("mode", MODES)
def test_the_report_equals_the_index(site, mode, count):
    del site.config["worker"]
    site.create_topics(site.source, site.dest, partitions=4)
    site.connector("parts.Feed", count=count)
    site.stages("parts.Brood")
    report = run_in(site, mode)
    expected = brood_of(count)
    assert site.index() == expected
    assert counts(report) == {
        "published": count,
        "children": count // 5,
        "succeeded": len(expected),
        "dropped": count // 50,
    }
    assert site.committed(site.source) == count
    if mode == "external":
        assert report["connectors"][0]["stages"][0]["documents"] == count


def test_each_bad_document_costs_only_itself(site):
    del site.config["worker"]
    site.stages({"class": "parts.Obey", "name": "first"}, {"class": "parts.Obey", "name": "second"})
    site.config["postgres"]["vectorFields"] = {"vector": 2}
    documents = [
        {"id": "good"},
        {"id": "unreadable", "reject": "a torn line"},
        {"id": "raises", "raise": "the password is testsecret"},
        {"id": "crashes", "crash": True},
        {"id": "too large", "padding": 2_000_000},
        {"id": "grows too large", "grow": 2_000_000},
        {"id": "refused", "vector": [1, 2, 3]},
        {"id": "parent", "children": [{"id": "kid", "raise": "no"}, {"id": "parent"}, {"id": "other kid"}]},
        {"id": "foster", "children": [{"id": "from an export", "run_id": "old"}]},
        {"id": "gone"},
        {"id": "gone", "delete": True},
    ]
    site.connector("parts.Script", documents=documents)
    report = run_in(site, "external", exit_code=3)
    assert set(site.index()) == {"good", "parent", "other kid", "foster", "from an export"}
    assert counts(report) == {"published": 11, "children": 4, "succeeded": 8, "failed": 7}
    assert report["connectors"][0]["deleted"] == 1

    listing = site.start("failures", "--json")
    listing.wait()
    assert {(each["id"], each["failedId"], each["stage"]) for each in json.loads(listing.log)} == {
        ("unreadable", "unreadable", "connector"),
        ("raises", "raises", "first"),
        ("crashes", "crashes", "first"),
        ("too large", "too large", "kafka"),
        ("grows too large", "grows too large", "kafka"),
        ("refused", "refused", "indexer"),
        ("parent", "kid", "second"),
    }
    reasons = {record.key(): dict(record.headers())["lucille-reason"] for record in site.records(site.fail)}
    assert reasons.keys() == {b"raises", b"crashes", b"grows too large", b"refused", b"parent"}
    assert b"SIGKILL" in reasons[b"crashes"]
    assert b"max.message.bytes" in reasons[b"grows too large"]
    assert b"the password is ********" in reasons[b"raises"]


def test_a_delete_by_field_keeps_its_place_among_all_partitions(site):
    site.create_topics(site.source, site.dest, partitions=4)
    site.config["worker"] = {"threads": 2}
    site.config["indexer"] |= {
        "deletionMarkerField": "gone",
        "deletionMarkerFieldValue": "yes",
        "deleteByFieldField": "field",
        "deleteByFieldValue": "value",
    }
    old, new = ([{"id": f"{age}{number}", "shelf": "a"} for number in range(200)] for age in ("old", "new"))
    site.connector("parts.Script", documents=[*old, {"id": "x", "gone": "yes", "field": "shelf", "value": "a"}, *new])
    run_in(site, "external")
    assert set(site.index()) == {doc["id"] for doc in new}


def test_files_reach_a_single_writer_as_in_a_local_run(site):
    (site.folder / "in").mkdir()
    (site.folder / "in/a.txt").write_text("Tides é 東京")
    site.connector("FileConnector", paths=["in"])
    site.config["connectors"].append({**site.config["connectors"][0], "name": "again", "docIdPrefix": "2"})
    site.stages("DecodeText")
    site.config |= {"indexer": {"type": "JSONL", "blacklist": ["run_id"]}, "jsonl": {"path": "out.jsonl"}}
    del site.config["postgres"]
    site.run()
    local = (site.folder / "out.jsonl").read_text()
    site.run("--external")
    assert (site.folder / "out.jsonl").read_text() == local
    assert local.count("Tides é 東京") == 2


def test_sync_sends_only_changes_and_deletes_what_is_gone(site):
    def run_on(**versions):
        lines = (json.dumps({"id": doc_id, "version": version}) + "\n" for doc_id, version in versions.items())
        (site.folder / "books.jsonl").write_text("".join(lines))
        return counts(site.run("--distributed"), ["published", "unchanged", "deleted"])

    site.connector("FileConnector", paths=["books.jsonl"], fileHandlers={"json": {}}, sync={})
    site.start("worker-indexer")
    assert run_on(a=1, b=1, c=1, d=1) == {"published": 4}
    assert run_on(a=1, b=22, c=1) == {"published": 1, "unchanged": 2, "deleted": 1}
    assert site.index() == {"a": 1, "b": 22, "c": 1}


def test_runs_that_share_an_event_topic_count_only_their_own(site):
    site.config["kafka"]["eventTopic"] = f"{site.name}_events"
    site.connector("parts.Feed", count=500)
    site.start("worker-indexer")
    (copy := site.folder / "other.conf").write_text(site.write_config().read_text())
    other = site.spawn(sys.executable, "-m", "lucille", "run", copy, "--distributed")
    assert counts(site.run("--distributed")) == {"published": 500, "succeeded": 500}
    assert other.wait(60) == 0
    assert len(site.records(f"{site.name}_events")) == 1000


def test_an_event_topic_must_have_one_partition(site):
    site.create_topics(f"{site.name}_events", partitions=2)
    site.config["kafka"]["eventTopic"] = f"{site.name}_events"
    site.connector("parts.Feed", count=1)
    assert "must have one partition, and has 2" in site.run("--distributed", exit_code=1)["error"]


def test_a_run_without_workers_can_be_stopped(site):
    site.connector("parts.Feed", count=5)
    run = site.start_run("--distributed", "-D", "runner.drainSecs=0.2")
    until(lambda: len(site.records(site.source)) == 5)
    run.terminate()
    assert counts(site.report_of(run, 143)) == {"published": 5, "pending": 5}


def test_old_event_topics_are_pruned(site):
    old, unused = (f"{site.name}_event_c4ecd394-632a-4424-bf90-4ba0b873a38{digit}" for digit in "12")
    site.create_topics(old, unused, foreign := f"{site.name}_event_log", partitions=1)
    site.produce(old, "{}")
    site.produce(foreign, "{}")
    assert site.start("prune-events").wait() == 0
    assert old in site.topics()
    site.start("prune-events", "--days", "0").says(f"Deleted {old}").wait()
    until(lambda: old not in site.topics())
    assert {unused, foreign} <= site.topics()


def test_a_synced_runner_does_not_replace_the_file_that_a_worker_writes(site):
    del site.config["postgres"]
    site.config |= {"indexer": {"type": "JSONL"}, "jsonl": {"path": "out.jsonl"}}
    site.connector("parts.Feed", count=20, sync={})
    worker = site.start("worker-indexer").says("has started")
    site.run("--distributed")
    worker.stop()
    assert len((site.folder / "out.jsonl").read_text().splitlines()) == 20
