"""The wire, against records that Java Lucille 0.11 wrote for three books."""

import json
import math
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from deployment import counts, until

from lucille import Document, IndexingOptions
from lucille.provisional import Deletion
from lucille_kafka.wire import decode, encode

RECORDED = list(map(json.loads, Path(__file__).with_name("recorded_from_java.jsonl").read_bytes().splitlines()))
RUN_ID = "c4ecd394-632a-4424-bf90-4ba0b873a384"
STAGES = [
    {"class": "DropDocument", "conditions": [{"fields": ["skip"], "values": ["drop"]}]},
    {"class": "ParseDate", "source": ["added"], "dest": ["added"], "formatStrs": ["dd/MM/yyyy"], "timeZoneId": "UTC"},
    "parts.NeedsBody",
    {"class": "ChunkText", "source": "body", "chunkingMethod": "paragraph"},
    "EmitNestedChildren",
]


def recorded(kind):
    return [(each["key"], each["value"]) for each in RECORDED if each["topic"].startswith(f"books_{kind}")]


def written(site, topic):
    return [(each.key().decode(), each.value().decode()) for each in site.records(topic)]


def in_order(records, leaving_out=()):
    return [(key, [item for item in json.loads(value).items() if item[0] not in leaving_out]) for key, value in records]


def test_a_worker_and_an_indexer_write_what_javas_do(site):
    site.stages(*STAGES)
    site.produce(site.source, *(json.loads(value) for _, value in recorded("source")))
    site.start("worker")
    until(lambda: site.committed(site.source) == 3)
    site.start("indexer")
    until(lambda: site.committed(site.dest) == 3)

    # Java's `offset` of a chunk leaves out the separators before it.
    assert in_order(written(site, site.dest), ["offset"]) == in_order(recorded("dest"), ["offset"])
    events = [(key, value.replace(site.name, "books")) for key, value in written(site, f"{site.name}_event_{RUN_ID}")]
    assert all(re.search(r'"instant":\d{10}\.\d{9}[,}]', value) for _, value in events)
    assert in_order(events, ["instant", "message"]) == in_order(recorded("event"), ["instant", "message"])
    messages = [json.loads(value).get("message") for _, value in events]
    assert messages == [None, None, None, "FAILED in stage_3: it has no body", *["SUCCEEDED"] * 3]


def test_a_runner_writes_what_javas_does_and_counts_javas_events(site):
    books = [json.loads(value) for _, value in recorded("source")]
    (site.folder / "books.jsonl").write_text("".join(json.dumps({**book, "run_id": None}) + "\n" for book in books))
    site.connector("FileConnector", paths=["books.jsonl"], fileHandlers={"json": {}})
    site.create_topics(site.source, partitions=1)
    run = site.start_run("--distributed")
    until(lambda: len(site.records(site.source)) == 3)
    run_id = json.loads(site.records(site.source)[0].value())["run_id"]
    assert in_order(written(site, site.source)) == in_order(
        (key, value.replace(RUN_ID, run_id)) for key, value in recorded("source")
    )
    events = [value.replace(RUN_ID, run_id) for _, value in recorded("event")]
    site.produce(f"{site.name}_event_{run_id}", "no event", *events)
    assert counts(site.report_of(run, 3)) == {"published": 3, "children": 2, "succeeded": 3, "failed": 1, "dropped": 1}


def test_ids_have_javas_partitions(site):
    javas = {"book-17": 6, "book-17-c1": 5, "é1": 1}
    site.create_topics(site.source, site.dest, partitions=7)
    site.connector("parts.Script", documents=[{"id": each} for each in javas])
    site.run("--external")
    for topic in (site.source, site.dest):
        assert {each.key().decode(): each.partition() for each in site.records(topic)} == javas


def test_values_that_json_lacks_are_spelt_as_java_reads_them():
    added = datetime(2024, 3, 5, 8, 30, tzinfo=UTC)
    value = encode({"id": "a", "at": added, "cover": b"\1\2\3", "x": [math.nan, -math.inf]}, IndexingOptions())
    assert value == b'{"id":"a","at":"2024-03-05T08:30:00Z","cover":"AQID","x":["NaN","-Infinity"]}'
    doc = Document.wrap(decode(value))
    assert (doc.get_datetime("at"), doc.get_bytes("cover")) == (added, b"\1\2\3")


@pytest.mark.parametrize("flag", ["___dropped", "___skipped"])
def test_a_flag_counts_by_being_there(flag):
    assert encode({"id": "a", flag: False}, IndexingOptions()) == b'{"id":"a"}'
    assert decode(json.dumps({"id": "a", flag: False}).encode())[flag] is True


def test_a_deletion_travels_and_a_sources_data_cannot_be_one():
    options = IndexingOptions(deletion_marker_field="gone", deletion_marker_field_value="yes")
    deletion = Deletion("books", "shelf")
    value = encode(deletion.of("a"), options)
    assert decode(value) == {**deletion.of("a"), "gone": "yes"}
    assert decode(encode(json.loads(value), options))["___skipped"] is True
