"""Promises 1 and 4: any run leaves the index as a one-line-at-a-time model of it does."""

import math
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import pytest

import lucille
from lucille import system
from lucille.config.loading import load_run_config
from lucille.runtime.replay import dead_letters_of

COMPONENTS = """
    import json, os, random, sqlite3, time
    from dataclasses import dataclass
    from lucille import *

    @dataclass(frozen=True, kw_only=True)
    class Lines(Split):
        text: str

        def read(self, context):
            time.sleep(random.choice([0, 0, 0.005]))  # Splits are read out of order.
            return unpack(self.text.splitlines())

    def unpack(texts):
        lines = map(json.loads, texts)
        return [Rejected(line["id"], "unreadable") if line["do"] == "reject" else line for line in lines]

    class Script(Connector):
        lines: list[dict]
        ways: list[str] = ["publish"]

        def execute(self, publisher):
            rng, lines = random.Random(len(self.lines)), self.lines.copy()
            while lines:
                way, longest, run = rng.choice(self.ways), rng.choice([1, 5, 30]), []
                while lines and lines[0]["do"] != "publisher.delete" and len(run) < longest:
                    run.append(lines.pop(0))
                texts = list(map(json.dumps, run))
                if not run:
                    publisher.delete(lines.pop(0)["id"])
                elif way == "split":
                    size = len(run) * rng.choice([1, 10**5, 10**5, 10**7])
                    publisher.publish_split(Lines(name="lines", size=size, text="\\n".join(texts)))
                elif way == "packed":
                    publisher.publish_packed(Packed([line["id"] for line in run], texts, unpack))
                else:
                    for each in unpack(texts):
                        publisher.publish_record(each if isinstance(each, Rejected) else Document.from_dict(each))

    class Obey(Stage):
        def process_document(self, doc):
            time.sleep(doc["pause"])
            if doc["do"] == "crash once" and not os.path.exists(f"crashed{doc['n']}"):
                open(f"crashed{doc['n']}", "w").close()
                os._exit(1)
            for number in range(doc["children"]):
                yield Document(f"{doc.id}/{number}", n=doc["n"], shelf=doc["shelf"], do="write")
            if doc["do"] == "raise":
                raise ValueError
            if doc["do"] == "drop":
                doc.drop()

    class Flaky(Indexer):
        supports = {Upsert, Delete, DeleteByField}

        def start(self):
            self._db = sqlite3.connect("index.db", timeout=100, isolation_level=None)
            self._db.execute("PRAGMA synchronous = OFF")
            self._random = random.Random(1)

        def stop(self):
            self._db.close()

        def send_to_index(self, operations):
            ids = {getattr(each, "id", "") or None for each in operations} - {None}
            if len(operations) > 1 and len(ids) < len(operations):
                raise IndexerError("an id twice, or a DeleteByField in company", fatal=True)
            if self._random.random() < 0.1:
                raise IndexerError("down", status=503)
            if len(operations) > 5:
                raise IndexerError("too large", status=413)
            for position, each in enumerate(operations):
                if self._random.random() < 0.15:
                    yield Failure(position, "busy", 429)
                elif isinstance(each, DeleteByField):
                    self._db.execute("DELETE FROM docs WHERE shelf = ?", [each.value])
                elif isinstance(each, Delete):
                    self._db.execute("DELETE FROM docs WHERE id = ?", [each.id])
                elif each.body["do"] == "refuse":
                    yield Failure(position, "mapping", 400)
                else:
                    row = [each.id, each.body["n"], each.body["shelf"]]
                    self._db.execute("REPLACE INTO docs VALUES (?, ?, ?)", row)

    class SingleFlaky(Flaky):
        single_writer = True

    class Stateless(Obey):
        stateless = True

        def process_document(self, doc):
            if doc["do"] == "crash":
                os._exit(1)
            return super().process_document(doc)
"""
ACTIONS = {"write": 60, "delete": 8, "publisher.delete": 6, "drop": 5, "raise": 5, "refuse": 5, "reject": 3}


def make_script(rng, crashes, deletes_by_field):
    lines, actions = [], ACTIONS | {"empty shelf": 2 if deletes_by_field else 0}
    for n, action in enumerate(rng.choices(list(actions), list(actions.values()), k=rng.randint(30, 250))):
        line = {"id": f"d{rng.randrange(25)}", "n": n, "do": action, "shelf": rng.choice("abc"), "children": 0}
        line["pause"] = rng.choice([0] * 20 + [0.003])
        if action in ("delete", "empty shelf"):
            line |= {"gone": True} | ({"field": "shelf", "value": line["shelf"]} if action == "empty shelf" else {})
        elif action not in ("publisher.delete", "reject"):
            line["children"] = rng.choice([0, 0, 1, 3])
        lines.append(line)
    for line in rng.sample([line for line in lines if line["do"] == "write"], crashes):
        line["do"] = "crash once"
    return lines


def model(lines):
    index, dead = {}, {}
    for line in lines:
        index |= {f"{line['id']}/{number}": (line["n"], line["shelf"]) for number in range(line["children"])}
        if line["do"] not in ("raise", "refuse", "reject", "empty shelf"):
            for number in range(line["children"], 3):
                index.pop(f"{line['id']}/{number}", None)
        dead.pop(line["id"], None)
        match line["do"]:
            case "write" | "crash once":
                index[line["id"]] = (line["n"], line["shelf"])
            case "delete" | "publisher.delete":
                index.pop(line["id"], None)
            case "empty shelf":
                index = {doc_id: row for doc_id, row in index.items() if row[1] != line["shelf"]}
            case "raise" | "refuse":
                dead[line["id"]] = line["n"]
            case "reject":
                dead[line["id"]] = None
    return index, dead


@pytest.mark.parametrize("seed", range(64))
def test_the_index_and_the_counts_equal_the_model(project, monkeypatch, seed):
    rng = random.Random(seed)
    lanes, processes = seed % 4 + 1, rng.choice([1, 2]) if seed < 12 else 0
    concurrency = [1, 5, 5][seed % 3]
    # Every call in flight at a crash is a suspect, and one that then crashes while it runs alone is rightly failed.
    calls_a_process = concurrency * math.ceil(lanes / (processes or 1))
    deletes_by_field = seed // 4 % 3 == 1  # The runner then reads the splits, to find those deletions.
    lines = make_script(rng, (2 if calls_a_process == 1 else 1) if processes else 0, deletes_by_field)
    ways = rng.choice([["publish"], ["split"], ["split"], ["publish", "packed", "split"]])
    project.write("model_parts.py", COMPONENTS)
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.delitem(sys.modules, "model_parts", raising=False)
    config = {
        "connectors": [{"class": "model_parts.Script", "pipeline": "main", "lines": lines, "ways": ways}],
        "pipelines": [{"name": "main", "stages": [{"class": "model_parts.Obey", "concurrency": concurrency}]}],
        "worker": {"threads": lanes, "processes": processes},
        "publisher": {"queueCapacity": rng.choice([1, 40, 10_000])},
        "indexer": {
            "class": rng.choice(["model_parts.Flaky", "model_parts.SingleFlaky"]),
            "batchSize": rng.choice([1, 7, 100]),
            "batchTimeout": rng.choice([0, 100, 10**9]),
            "retryWaitDurationMs": 0,
            "deletionMarkerField": "gone",
            "deletionMarkerFieldValue": True,
            **({"deleteByFieldField": "field", "deleteByFieldValue": "value"} if deletes_by_field else {}),
        },
        "runner": {"connectorTimeout": 120_000},
    }
    with closing(sqlite3.connect("index.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE docs (id PRIMARY KEY, n, shelf)")
        result = lucille.run(config)
        index = {doc_id: (n, shelf) for doc_id, n, shelf in db.execute("SELECT * FROM docs")}

    assert result.error is None
    expected, dead = model(lines)
    assert index == expected
    with dead_letters_of(load_run_config(config)) as letters:
        assert {letter.id: letter.document and letter.document["n"] for letter in letters.read()} == dead
    counts, actions = result.connectors[0], Counter(line["do"] for line in lines)
    assert (counts.published, counts.children) == (len(lines), sum(line["children"] for line in lines))
    assert counts.failed == actions["raise"] + actions["refuse"] + actions["reject"]
    assert (counts.dropped, counts.pending) == (actions["drop"], 0)
    assert counts.succeeded == counts.published + counts.children - counts.failed - counts.dropped
    assert counts.deleted >= actions["delete"] + actions["publisher.delete"]  # The rest are stale children.


@pytest.mark.parametrize("seed", range(24))
def test_an_output_file_has_the_order_of_publishing(project, monkeypatch, seed):
    rng = random.Random(seed)
    # Without `threads`, lanes are added during the run.
    lanes, processes = [(3, 3), (4, 2), (None, 3)][seed % 3] if seed < 9 else (seed % 3 + 2, 0)
    lines = [line for line in make_script(rng, 0, False) if "delete" not in line["do"]]
    for line in lines:
        line["pause"] = rng.choice([0, 0, 0.002, 0.02]) + (0 if lanes else 0.02)
    if processes:
        first, second, *fatal = rng.sample([line for line in lines if line["do"] == "write"], 4)
        first["do"] = "crash once"
        second["pause"] = 0.3
        for line in fatal:
            line["do"] = "crash"
    project.write("model_parts.py", COMPONENTS)
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.delitem(sys.modules, "model_parts", raising=False)
    monkeypatch.setattr("lucille.runtime.scheduling.ordered_output._BYTES_A_LANE", rng.choice([1, 2000, 2**24]))
    monkeypatch.setattr("lucille.runtime.scheduling.growth.seconds_to_repay", lambda start_seconds: 0)
    monkeypatch.setattr(system.os, "sched_getaffinity", lambda pid: range(4), raising=False)
    ways = rng.choice([["publish"], ["split"], ["publish", "packed", "split"]])
    concurrency = 1 if processes else rng.choice([1, 5])
    config = {
        "connectors": [{"class": "model_parts.Script", "pipeline": "main", "lines": lines, "ways": ways}],
        "pipelines": [{"name": "main", "stages": [{"class": "model_parts.Stateless", "concurrency": concurrency}]}],
        "worker": {"threads": lanes, "processes": processes},
        "publisher": {"queueCapacity": rng.choice([40, 10_000])},
        "indexer": {"type": "JSONL", "batchSize": rng.choice([1, 7, 100]), "batchTimeout": rng.choice([0, 10**9])},
        "jsonl": {"path": "out.jsonl"},
        "runner": {"connectorTimeout": 120_000, "allowedFailures": "100%"},
    }

    result = lucille.run(config)

    assert result.error is None
    expected, dead = [], set()
    for line in lines:
        if line["do"] != "crash":
            expected += [(f"{line['id']}/{number}", line["n"]) for number in range(line["children"])]
        if line["do"] in ("write", "crash once", "refuse"):
            expected.append((line["id"], line["n"]))
        dead = dead | {line["id"]} if line["do"] in ("raise", "reject", "crash") else dead - {line["id"]}
    assert [(doc["id"], doc["n"]) for doc in project.indexed()] == expected
    with dead_letters_of(load_run_config(config)) as letters:
        assert {letter.id for letter in letters.read()} == dead
