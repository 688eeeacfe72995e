"""Services without a runner, and what an operator sees of them."""

import json
import time
import urllib.request

from deployment import counts, free_port, until
from prometheus_client.parser import text_string_to_metric_families

from lucille_testing.http_fakes import FakeServer, Response


def test_poison_reaches_the_fail_topic_and_is_replayed(site):
    del site.config["worker"]
    site.stages("parts.Obey")
    site.config["kafka"]["events"] = False
    site.config["zookeeper"] = {"connectString": "unused"}
    unreadable = [b"{torn", b"[1]", b'{"id": 7}', b"\xff", b"[" * 100_000]
    poison = [{"id": "killer", "crash": True, "version": 1}, {"id": "stale", "raise": "no", "version": 1}]
    site.produce(site.source, *unreadable, None, *poison, {"id": "stale", "version": 2})
    services = [site.start("worker"), site.start("indexer")]
    until(lambda: site.committed(site.source) == 9 and site.index() == {"stale": 2})
    kept = {record.value(): dict(record.headers()) for record in site.records(site.fail)}
    assert kept.keys() == {*unreadable, *(json.dumps(each).encode() for each in poison)}
    assert kept[b"{torn"]["lucille-reason"].startswith(b"the record is not JSON")
    assert kept[json.dumps(poison[0]).encode()]["lucille-reason"].startswith(b"its lane was killed by SIGKILL")
    assert "The zookeeper block is not used" in services[0].log
    assert not any("_event_" in topic for topic in site.topics() if site.name in topic)

    (site.folder / "cured").touch()
    report = site.run("--fail-topic", command="replay", exit_code=3)
    assert counts(report) == {"published": 6, "succeeded": 1, "failed": 5}
    assert site.index() == {"stale": 2, "killer": 1}
    assert counts(site.run("--fail-topic", command="replay")) == {}


def test_what_the_index_refused_is_replayed_without_a_second_pass(site):
    site.stages("parts.Obey")
    site.config["postgres"]["vectorFields"] = {"vector": 2}
    site.connector("parts.Script", documents=[{"id": "a", "vector": [1, 2, 3]}])
    site.run("--external", exit_code=3)
    # It fails again, and so is back on the fail topic, but for the next replay.
    assert counts(site.run("--fail-topic", "--external", command="replay", exit_code=3))["published"] == 1
    del site.config["postgres"]["vectorFields"]
    site.config["indexer"]["storedOnlyVectors"] = ["vector"]
    site.run("--fail-topic", command="replay")
    assert site.index("passes") == {"a": 1}


def test_a_pattern_takes_in_new_topics(site):
    site.config["kafka"] |= {"sourceTopic": rf"{site.name}_\p{{Lower}}+", "metadataMaxAgeMs": 200, "events": False}
    site.produce(f"{site.name}_one", {"id": "a"}, "torn")
    site.produce(f"{site.name}_one2", {"id": "no match"})
    site.start("worker-indexer").says("Reading")
    site.produce(f"{site.name}_two", {"id": "b"})
    until(lambda: site.committed(f"{site.name}_two") == 1 and site.committed(f"{site.name}_one") == 2)
    assert set(site.index()) == {"a", "b"}
    assert len(site.records(site.fail)) == 1


def test_metrics_equal_the_index_and_the_log_is_json(site):
    port = free_port()
    site.stages({"class": "parts.Brood", "name": "brood"})
    site.config |= {"prometheus": {"port": port}, "log": {"format": "json"}}
    documents = [{"id": f"d{number}", "number": number, "version": 1} for number in range(1000)]
    site.produce(site.source, *documents, {"id": "no number", "run_id": "not a topic/"})
    service = site.start("worker-indexer")
    until(lambda: site.committed(site.source) == 1001)
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        families = list(text_string_to_metric_families(answer.read().decode()))
    service.stop()

    own = {"role": "worker-indexer", "pipeline": site.name}
    samples = [(each.name, each.labels, each.value) for family in families for each in family.samples]
    assert ("lucille_documents_total", {**own, "outcome": "succeeded"}, site.index_size()) in samples
    assert ("lucille_documents_total", {**own, "outcome": "dropped"}, 20) in samples
    assert ("lucille_documents_total", {**own, "outcome": "failed"}, 1) in samples
    assert ("lucille_stage_documents_total", {**own, "stage": "brood"}, 1001) in samples
    lines = [json.loads(line) for line in service.log.splitlines()]
    assert [(line["doc_id"], line["run_id"]) for line in lines if "doc_id" in line] == [("no number", "not a topic/")]


def test_the_heartbeat_stops_while_a_lane_hangs(site):
    site.stages("parts.Obey")
    site.config |= {"worker": {"enableHeartbeat": True, "processes": 0, "maxProcessingSecs": 0.5}}
    site.config["log"] = {"seconds": 0.1}
    file = site.folder / "log/heartbeat.log"

    def silence():
        return time.time() - file.stat().st_mtime

    site.start("worker").says("Reading")
    until(file.exists)
    site.produce(site.source, {"id": "a", "waitFor": "go"})
    until(lambda: silence() > 2)
    (site.folder / "go").touch()
    until(lambda: silence() < 1)


class VersionedIndex:
    """Answers bulk requests as OpenSearch does for external versions."""

    def __init__(self):
        self.versions = {}
        self.after_write = lambda: None

    def __call__(self, request):
        if request.path.startswith("/books/"):
            return Response(200, {"books": {"settings": {"index": {"uuid": "1"}}, "mappings": {}}})
        if request.path != "/_bulk":
            return Response(200, {"version": {"number": "3.5.0"}})
        items = [{"index": self._write(json.loads(line)["index"])} for line in request.body.splitlines()[::2]]
        self.after_write()
        return Response(200, {"errors": True, "items": items})

    def _write(self, action):
        assert action["version_type"] == "external_gte"
        if action["version"] < self.versions.get(action["_id"], -1):
            return {"status": 409, "error": {"type": "version_conflict_engine_exception", "reason": "not newer"}}
        self.versions[action["_id"]] = action["version"]
        return {"status": 201}


def test_the_offset_is_the_external_version_and_only_a_crash_excuses_a_conflict(site):
    with FakeServer(index := VersionedIndex()) as server:
        del site.config["postgres"]
        site.config["indexer"] = {"type": "OpenSearch", "versionType": "External"}
        site.config["opensearch"] = {"url": server.url, "index": "books"}
        site.config["kafka"]["consumer"]["session.timeout.ms"] = 2000
        site.produce(site.source, {"id": "a"}, {"id": "b"}, {"id": "a"})
        doomed = site.start("worker-indexer")
        index.after_write = doomed.kill
        doomed.wait(60)
        assert index.versions["a"] == 0

        heir = site.start("worker-indexer")
        until(lambda: site.committed(site.source) == 3)
        assert (index.versions, site.records(site.fail)) == ({"a": 2, "b": 1}, [])
        heir.stop()

        index.versions["c"] = 99  # As it would be after the topic was made anew.
        site.produce(site.source, {"id": "c"})
        site.start("worker-indexer")
        until(lambda: site.committed(site.source) == 4)
        assert [record.key() for record in site.records(site.fail)] == [b"c"]
