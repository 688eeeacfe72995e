"""Workers that load files for themselves, with a real broker and a real bucket."""

import hashlib
import json
import uuid

import boto3
import pytest
from deployment import counts, until

from lucille import Rejected
from lucille.provisional import FileReference
from lucille_kafka.hand_off import decode_reference, encode_reference
from lucille_kafka.wire import decode

FILES = {"a.bin": b"a" * 3_000_000, "b c.bin": b"b" * 40_000, "small.txt": b"c", "d.bin": b"d" * 100_000}


def digests(files):
    return {name.replace(" ", "%20"): hashlib.sha256(content).hexdigest() for name, content in files.items()}


def indexed(site):
    paths = site.index("file_path")
    return {paths[doc_id].rpartition("/")[2]: digest for doc_id, digest in site.index("digest").items()}


def reasons(site):
    listing = site.start("failures", "--json")
    listing.wait()
    return sorted(each["reason"].rpartition("/in/")[2] for each in json.loads(listing.log))


@pytest.fixture
def folder(site):
    (site.folder / "in").mkdir()
    for name, content in FILES.items():
        (site.folder / "in" / name).write_bytes(content)
    site.config["kafka"]["handOffFiles"] = True
    site.connector("FileConnector", paths=["in"])
    site.stages("parts.Digest")
    return site.folder / "in"


def test_a_process_that_knows_no_references_finds_no_document_in_one():
    reference = FileReference("files", "file:///a", 1, 2**62, "tag", {"id": "a"})
    value = encode_reference(reference, "run")
    assert decode_reference(value) == reference
    assert decode(value) == Rejected("", 'the record has no "id" that is a string')
    assert decode_reference(json.dumps({**json.loads(value), "id": "a document"}).encode()) is None


def test_large_files_do_not_pass_through_the_broker_and_sync_holds(site, folder):
    del site.config["worker"]
    site.create_topics(site.source, partitions=2)
    site.config["connectors"][0] |= {"sync": {}, "fileOptions": {"readPermissions": True}}
    site.start("worker-indexer")
    assert counts(site.run("--distributed")) == {"published": 4, "succeeded": 4}
    assert indexed(site) == digests(FILES)
    assert all(site.index("had_run_id").values())
    assert len(set(map(tuple, site.index("readers").values()))) == 1
    assert max(len(record.value()) for record in site.records(site.source)) < 2000

    changed = {"a.bin": FILES["a.bin"].upper()}
    (folder / "a.bin").write_bytes(changed["a.bin"])
    (folder / "d.bin").unlink()
    report = site.run("--distributed")
    assert counts(report, ["published", "unchanged", "deleted"]) == {"published": 1, "unchanged": 2, "deleted": 1}
    assert indexed(site) == digests({name: FILES[name] for name in ("b c.bin", "small.txt")} | changed)


def test_a_missing_or_changed_file_fails_alone_and_the_next_run_mends_it(site, folder):
    site.config["connectors"][0] |= {"sync": {}}
    run = site.start_run("--distributed")
    until(lambda: site.source in site.topics() and len(site.records(site.source)) == 4)
    (folder / "a.bin").write_bytes(b"new" * 20_000)
    (folder / "d.bin").unlink()
    site.start("worker-indexer")
    assert counts(site.report_of(run, 3)) == {"published": 4, "succeeded": 2, "failed": 2}
    changed, gone = reasons(site)
    assert changed.startswith("a.bin: it has changed since it was listed")
    assert gone.startswith("d.bin: it is gone")
    assert counts(site.run("--distributed")) == {"published": 1, "succeeded": 1}
    assert indexed(site)["a.bin"] == digests({"a": b"new" * 20_000})["a"]


@pytest.mark.parametrize("replay", [[], ["--fail-topic"], ["--fail-topic", "--external"]], ids=str)
def test_failed_files_are_replayed_with_their_content(site, folder, replay):
    (site.folder / "refuse").touch()
    if not replay:
        site.config["connectors"][0]["fileOptions"] = {"moveToErrorFolder": "errors"}
    assert counts(site.run("--external", exit_code=3)) == {"published": 4, "failed": 4}
    (site.folder / "refuse").unlink()
    assert counts(site.run(*replay, command="replay")) == {"published": 4, "succeeded": 4}
    assert indexed(site) == digests(FILES)


@pytest.mark.parametrize(
    ("is_on", "own", "reason"),
    [
        (False, {}, "kafka.handOffFiles is off"),
        (True, {"name": "other"}, 'has no FileConnector "feed"'),
        (True, {"paths": ["elsewhere"]}, "do not include it"),
    ],
)
def test_a_worker_follows_only_references_that_its_own_config_allows(site, folder, is_on, own, reason):
    site.connector("FileConnector", **{"paths": ["in"], **own})
    site.config["kafka"]["handOffFiles"] = is_on
    site.start("worker-indexer").says("has started")
    site.connector("FileConnector", paths=["in"])
    site.config["kafka"]["handOffFiles"] = True
    assert counts(site.run("--distributed", exit_code=3)) == {"published": 4, "succeeded": 1, "failed": 3}
    assert [reason in each for each in reasons(site)] == [True] * 3
    assert list(indexed(site)) == ["small.txt"]


def test_a_file_keeps_its_place_among_the_operations_on_its_id(site, folder):
    site.config["worker"]["threads"] = 3
    site.config["kafka"]["events"] = False
    site.config["pipelines"][0]["stages"] = []
    site.config["indexer"]["blacklist"] = ["file_content"]
    path = folder / "a.bin"
    status = path.stat()
    version = (status.st_size, status.st_mtime_ns, str(status.st_ctime_ns))

    def file(doc_id):
        return encode_reference(FileReference("feed", path.as_uri(), *version, {"id": doc_id, "version": "file"}), None)

    site.create_topics(site.source, partitions=1)
    site.produce(site.source, file("x"), {"id": "x", "version": "doc"}, {"id": "y", "version": "doc"}, file("y"))
    site.start("worker-indexer")
    until(lambda: site.committed(site.source) == 4)
    assert site.index() == {"x": "doc", "y": "file"}


def test_objects_in_a_bucket_are_opened_with_the_workers_own_keys(site, folder, minio_server):
    client, bucket = boto3.client("s3", **minio_server.client_options), uuid.uuid4().hex
    client.create_bucket(Bucket=bucket)
    for name, content in FILES.items():
        client.put_object(Bucket=bucket, Key=f"in/{name}", Body=content)
    site.connector("FileConnector", paths=[f"s3://{bucket}/in"], s3=dict(minio_server.settings))
    assert counts(site.run("--external")) == {"published": 4, "succeeded": 4}
    assert indexed(site) == digests(FILES)
    sent = b"".join(record.value() for record in site.records(site.source))
    assert len(sent) < 4000
    assert minio_server.settings["secretAccessKey"].encode() not in sent
