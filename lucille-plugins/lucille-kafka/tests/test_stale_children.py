"""A document that comes again through Kafka loses the children that it no longer has."""

import json

import pytest
from deployment import until

from lucille.provisional import Batch
from lucille_kafka.events import Event
from lucille_kafka.tracker import Tracker


def family(*children):
    return {"id": "a", "key": "A", "children": [{"id": each, "key": each.upper()} for each in children]}


@pytest.mark.parametrize(
    ("sync", "overrides", "expected"), [({}, {}, {"a", "x"}), ({"sync": {}}, {"idOverrideField": "key"}, {"A", "X"})]
)
def test_in_a_run(site, sync, overrides, expected):
    site.stages("parts.Obey")
    site.config["indexer"] |= overrides
    for children in ("xy", "x"):
        site.connector("parts.Script", documents=[family(*children)], **sync)
        report = site.run("--external")
    assert (set(site.index()), report["connectors"][0]["deleted"]) == (expected, 1)


def test_in_a_stream_without_a_runner(site):
    site.stages("parts.Obey")
    site.config["kafka"]["events"] = False
    site.produce(site.source, family(*"xy"))
    site.start("worker-indexer")
    until(lambda: set(site.index()) == set("axy"))
    site.produce(site.source, family("x"))
    until(lambda: set(site.index()) == set("ax"))


@pytest.mark.parametrize("has_child", [False, True])
def test_a_java_workers_child_leaves_the_outputs_of_all_in_flight_unknown(has_child):
    tracker = Tracker()
    tracker.expect(Batch.of_records(["a", "b"], ["a", "b"], [(), ()], json.loads), set())
    child = [Event("CREATE", "x"), Event("FINISH", "x")] if has_child else []
    for event in [*child, Event("FINISH", "a"), Event("DROP", "b")]:
        tracker.hear(event, None)
    [(_, receipt, claims)] = tracker.receipts()
    assert [claim.id for claim in claims] == ["a"]
    assert receipt.unknown_outputs == ({0, 1} if has_child else set())
