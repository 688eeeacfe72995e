"""Seeded histories of two configs that sync real folders into one index, while the world around them changes."""

import hashlib
import json
import os
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lucille import Delete, Document, Indexer, Operation, Upsert
from lucille.provisional import Ledger, RunOptions, looking_at, open_verifier, run_config
from lucille_testing.sync_parts import Record, as_file, assert_verified, run_cut_off, texts_of

ReadIndex = Callable[[], Mapping[str, str]]

_CONFIGS = ("first", "second")
_NAMES = ("a.txt", "b.txt", "c.txt", "d.draft", "e.draft")


def play_folder_history(seed: int, config: Mapping[str, Any], read_index: ReadIndex, *, sigkill: bool) -> None:
    """Files are edited, filters change, the folders move, a stage has outages, and the index is restored."""
    with tempfile.TemporaryDirectory() as scratch:
        world = _World(random.Random(seed), config, Path(scratch).resolve(), read_index)
        for _ in range(world.random.randint(3, 6)):
            world.change()
            for name in world.random.sample(_CONFIGS, world.random.randint(1, 2)):
                troubled = world.config(name, outage=world.random.random() < 0.25)
                step = world.random.choice([None, None, world.random.randrange(40)])
                run_cut_off(troubled, step, sigkill=sigkill and name == "first", path=world.path_of(name))
            world.perhaps_back_up_or_restore()
        configs = [as_file(world.config(name), world.path_of(name)) for name in _CONFIGS]
        results = [run_config(each, RunOptions()) for each in configs]
        assert not any(result.error or result.failed for result in results), f"history {seed}: {results}"
        if dict(read_index()) != world.expected():
            # Only a backup can bring back what no ledger knows, and then the run must have said so.
            assert world.was_restored, f"after history {seed} the index is {read_index()}, not {world.expected()}"
            assert any("lucille verify" in problem for result in results for problem in result.problems)
            with open_verifier(configs[0]) as verifier:
                verifier.delete_unclaimed()
        assert dict(read_index()) == world.expected(), f"history {seed}"
        for each in configs:
            assert_verified(each)
            assert not run_config(each, RunOptions()).raise_for_status().connectors[0].published


class _World:
    def __init__(self, chance: random.Random, config: Mapping[str, Any], scratch: Path, read_index: ReadIndex) -> None:
        self.random = chance
        self.was_restored = False
        self._config = config
        self._scratch = scratch
        self._read_index = read_index
        self._project = scratch / "project"
        self._excludes: list[str] = []
        self._writes = 0
        self._backup: tuple[list[Operation], dict[str, str | None]] | None = None
        for name in _CONFIGS:
            self.path_of(name).touch()
            (self._project / name).mkdir(parents=True)
            self._write(self._project / name / "a.txt")

    def path_of(self, name: str) -> Path:
        return self._scratch / f"{name}.conf"

    def config(self, name: str, *, outage: bool = False) -> dict[str, Any]:
        connector = {
            "class": "FileConnector",
            "name": "files",
            "pipeline": "main",
            "paths": [(self._project / name).as_uri()],
            "filterOptions": {"excludes": self._excludes},
            "sync": {"maxDeleteShare": 1},
        }
        stage = {"class": "lucille_testing.sync_parts.Cut", "edition": 0, "outage": outage}
        return {**self._config, "connectors": [connector], "pipelines": [{"name": "main", "stages": [stage]}]}

    def expected(self) -> dict[str, str]:
        files = [path for path in self._project.glob("*/*") if not (self._excludes and path.suffix == ".draft")]
        return texts_of([{"id": _id_of(path), **json.loads(path.read_text())} for path in files], edition=0)

    def change(self) -> None:
        chance = self.random
        for _ in range(chance.randint(1, 4)):
            path = self._project / chance.choice(_CONFIGS) / chance.choice(_NAMES)
            match chance.choice(["write", "write", "write", "delete", "hand over", "filter", "move"]):
                case "write":
                    self._write(path)
                case "delete":
                    path.unlink(missing_ok=True)
                case "hand over" if path.exists():
                    path.replace(self._project / chance.choice(_CONFIGS) / path.name)
                case "filter":
                    self._excludes = [] if self._excludes else [r".*\.draft"]
                case "move":
                    self._project = self._project.rename(f"{self._project}-moved")

    def perhaps_back_up_or_restore(self) -> None:
        """A backup is taken after a run that ended, as one that is taken during a killed run has its mark."""
        if self._backup is None and self.random.random() < 0.4:
            for name in _CONFIGS:
                run_config(as_file(self.config(name), self.path_of(name)), RunOptions())
            self._back_up()
        elif self._backup is not None and self.random.random() < 0.5:
            self._restore(*self._backup)

    def _back_up(self) -> None:
        texts, keys = self._read_index(), [self._mark_key(name) for name in _CONFIGS]
        with self._indexer() as indexer:
            index = indexer.default_index()
            documents: list[Operation] = []
            for each in indexer.list_ids(index):
                doc = Document(each.id, text=texts[each.id])
                documents.append(Upsert(index, each.id, doc.fields, doc, routing=each.routing))
            marks = {key: indexer.read_mark(key) for key in keys if key}
        if len(marks) == len(_CONFIGS) and all(marks.values()):  # Else this indexer cannot tell of a restoring.
            self._backup = documents, marks

    def _restore(self, documents: list[Operation], marks: dict[str, str | None]) -> None:
        self.was_restored = True
        with self._indexer() as indexer:
            index = indexer.default_index()
            deletions: list[Operation] = [
                Delete(index, each.id, Document(each.id), each.routing) for each in indexer.list_ids(index)
            ]
            for operations in filter(None, (deletions, documents)):
                assert not list(indexer.send_to_index(operations) or ())
            indexer.commit()
            for key, mark in marks.items():
                indexer.write_mark(key, mark or "")

    def _mark_key(self, name: str) -> str | None:
        with looking_at(as_file(self.config(name), self.path_of(name)), RunOptions()) as session:
            assert session.state is not None
            return Ledger(session.state, "files", ()).summary.mark_key

    @contextmanager
    def _indexer(self) -> Iterator[Indexer]:
        config = as_file(self.config("first"), None)
        indexer = config.indexer.build(config.environment)
        indexer.start()
        try:
            indexer.prepare()
            yield indexer
        finally:
            indexer.stop()

    def _write(self, path: Path) -> None:
        self._writes += 1
        chance = self.random
        record: Record = {
            "text": f"v{self._writes}",
            "parts": chance.randint(0, 3),
            "shelf": f"r{chance.randint(1, 2)}",
        }
        path.write_text(json.dumps(record))
        os.utime(path, (self._writes, self._writes))


def _id_of(path: Path) -> str:
    return hashlib.md5(path.as_uri().encode(), usedforsecurity=False).hexdigest()
