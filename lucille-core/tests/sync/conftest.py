import json
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from lucille import Delete, Failure, Indexer, Stage, StageError, StoredId, Upsert
from lucille.config.loading import load_run_config
from lucille.runtime.replay import dead_letters_of, replay_config
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions


class Engine:
    """Indexes with two shards each, behind one alias."""

    def __init__(self):
        self.indexes = {}
        self.refuses = set()
        self.loses = set()
        self.marks = {}
        self.alias = self.create()

    def create(self):
        self.indexes[name := uuid.uuid4().hex] = {}
        return name

    def texts(self):
        documents = self.indexes[self.alias]
        texts = {doc_id: body.get("text") for (doc_id, _), body in documents.items()}
        assert len(texts) == len(documents), "an id stands on both shards"
        return texts


class EngineIndexer(Indexer):
    config_key = "engine"
    supports = frozenset({Upsert, Delete})

    engine: Any

    def default_index(self):
        return "alias"

    def identity(self):
        return self.engine.alias

    def send_to_index(self, operations):
        for position, each in enumerate(operations):
            documents, key = self._documents(each.index), (each.id, each.routing == "r2")
            if each.id in self.engine.refuses:
                yield Failure(position, "not this one", 400)
            elif isinstance(each, Delete):
                documents.pop(key, None)
            elif each.id not in self.engine.loses:
                documents[key] = dict(each.body)

    def list_ids(self, index):
        return iter([StoredId(doc_id, "r2" if on_second else None) for doc_id, on_second in self._documents(index)])

    def write_mark(self, key, value):
        self.engine.marks[self.engine.alias, key] = value

    def read_mark(self, key):
        return self.engine.marks.get((self.engine.alias, key))

    def begin_rebuild(self):
        return self.engine.create()

    def count(self, index):
        return len(self._documents(index))

    def finish_rebuild(self, index):
        self.engine.alias = index

    def abandon_rebuild(self, index):
        del self.engine.indexes[index]

    def _documents(self, index):
        return self.engine.indexes[self.engine.alias if index == "alias" else index]


class WriteOnly(Indexer):
    pass


class Witness(Stage):
    """Notes what it sees, and fails what holds the word "bad" while there is a file of that name."""

    def process_document(self, doc):
        with Path("calls").open("a") as calls:
            print(json.dumps(doc.id), file=calls)
        if "bad" in str(doc.get("text")) and Path("bad").exists():
            raise StageError("bad")


class Job:
    """A config that syncs the folder `data` into an engine."""

    def __init__(self, engine):
        self.engine = engine
        self.connector = {
            "class": "FileConnector",
            "paths": ["data"],
            "fileHandlers": {"csv": {"idField": "id"}, "jsonl": {}},
            "sync": {},
        }
        self.stages = [{"class": Witness}]
        self.indexing = {}
        self.more_connectors = []
        self.more_blocks = {}
        self.path = None
        Path("data").mkdir()

    def cut_into_paragraphs(self):
        self.stages = [
            {"class": "DecodeText"},
            {"class": Witness},
            {"class": "ChunkText", "source": "text", "chunkingMethod": "paragraph"},
            {"class": "EmitNestedChildren", "dropParent": True},
            {"class": "DropDocument", "conditions": [{"fields": ["file_path"]}]},
        ]

    def write(self, name, *lines):
        (path := Path("data", name)).parent.mkdir(exist_ok=True)
        path.write_text("\n".join(json.dumps(line) if isinstance(line, dict) else line for line in lines))
        return path

    def config(self):
        config = load_run_config(
            {
                "connectors": [{**each, "pipeline": "main"} for each in (self.connector, *self.more_connectors)],
                "pipelines": [{"name": "main", "stages": self.stages}],
                "indexer": {"class": "engines.EngineIndexer", **self.indexing},
                "engine": {"engine": self.engine},
                **self.more_blocks,
            }
        )
        return replace(config, path=self.path)

    def run(self, status="success", *, runner=run_config, **options):
        Path("calls").write_text("")
        self.result = runner(self.config(), replace(RunOptions(), **options))
        assert self.result.status == status, self.result.error or self.result.failures
        self.calls = sorted(map(json.loads, Path("calls").read_text().splitlines()))
        return self.result.connectors[0] if self.result.connectors else None

    def replay(self):
        return self.run(runner=replay_config)

    def letters(self):
        with dead_letters_of(self.config()) as letters:
            return [letter.id for letter in letters.read()]


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "engines", SimpleNamespace(EngineIndexer=EngineIndexer, WriteOnly=WriteOnly))
    engine = Engine()
    engine.config = {"indexer": {"class": "engines.EngineIndexer"}, "engine": {"engine": engine}}
    return engine


@pytest.fixture
def job(engine):
    return Job(engine)
