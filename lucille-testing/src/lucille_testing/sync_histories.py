"""Random histories of edits, failures and kills, after which sync must leave the index of a full run.

They test an indexer or a state store as much as sync itself.
"""

import contextlib
import copy
import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import lucille
from lucille import Connector, Context, Document, Publisher, Rejected, Split
from lucille.provisional import load_run_config
from lucille_testing.folder_histories import play_folder_history
from lucille_testing.sync_parts import Record, assert_verified, can_verify, run_cut_off, texts_of

_IDS = "abcdefghij"


class Shelves(Connector):
    """Publishes lists of records, each as an item unless it is `loose`."""

    shelves: dict[str, list[Record]]
    loose: bool = False
    trouble: str = ""
    """The name of a shelf that cannot be read, or the id of a record."""
    split_after: int = 0
    """If set, the records go in splits of this many."""

    def execute(self, publisher: Publisher) -> None:
        for name, records in self.shelves.items():
            with contextlib.nullcontext() if self.loose else publisher.item(name, json.dumps(records)) as item:
                if item is None or item.changed:
                    self._publish(publisher, name, records)
        publisher.listing_complete()

    def _publish(self, publisher: Publisher, name: str, records: list[Record]) -> None:
        for start in range(0, len(records), self.split_after or 1):
            part = records[start : start + (self.split_after or 1)]
            split = _Records(name=name, size=2**20, version=json.dumps(part), records=part, trouble=self.trouble)
            if self.split_after:
                publisher.publish_split(split)
            else:
                publisher.publish_record(*split.read(self.context))


@dataclass(frozen=True, kw_only=True)
class _Records(Split):
    records: list[Record]
    trouble: str

    def read(self, context: Context) -> Iterator[Document | Rejected]:
        for record in self.records:
            if self.trouble == self.name:
                raise OSError(f"{self.name} cannot be read")
            is_bad = self.trouble == record["id"]
            yield Rejected(record["id"], "it cannot be read") if is_bad else Document.from_dict(record)


def play_sync_history(
    seed: int, config: Mapping[str, Any], read_index: Callable[[], Mapping[str, str]], *, sigkill: bool = False
) -> None:
    """Plays one history into an empty index. `read_index` returns each document's `text` by its id.

    `config` has the blocks for the indexer and for `runner.state`. Without `sigkill`, a run is cut off by making all
    its writes to both fail from some step on. Every fourth seed plays with two configs and real folders, if the
    indexer can list its ids.
    """
    if seed % 4 == 3 and can_verify(config):
        play_folder_history(seed, config, read_index, sigkill=sigkill)
        return
    world = _World(random.Random(seed), config)
    for _ in range(world.random.randint(2, 6)):
        world.change()
        run_cut_off(
            world.config(troubled=True), world.random.choice([None, world.random.randrange(40)]), sigkill=sigkill
        )
    if world.random.random() < 0.5:
        world.change()
    clean = world.config(troubled=False)
    lucille.run(clean).raise_for_status()
    published = [record for records in clean["connectors"][0]["shelves"].values() for record in records]
    expected = texts_of(published, clean["pipelines"][0]["stages"][0]["edition"])
    assert (found := dict(read_index())) == expected, f"after history {seed} the index is {found}, not {expected}"

    [again] = lucille.run(clean).raise_for_status().connectors
    ids = [record["id"] for record in published]
    repeated = sum(ids.count(each) > 1 for each in ids)
    assert again.published == repeated, f"history {seed}"
    assert repeated or not again.deleted, f"history {seed}"
    assert dict(read_index()) == expected
    if can_verify(clean):
        assert_verified(load_run_config(clean))


class _World:
    def __init__(self, chance: random.Random, config: Mapping[str, Any]) -> None:
        self.random = chance
        self._config = config
        self._loose = chance.random() < 0.25
        self._split_after = chance.choice([0, 0, 2, 10])
        self._edition = 0
        self._shelves = {name: [self._record() for _ in range(chance.randint(0, 3))] for name in ("s1", "s2", "s3")}
        self._past: list[dict[str, list[Record]]] = []

    def config(self, *, troubled: bool) -> dict[str, Any]:
        def trouble(*choices: str) -> str:
            return self.random.choice(choices) if troubled and self.random.random() < 0.4 else ""

        source = {"shelves": self._shelves, "loose": self._loose, "trouble": trouble(*_IDS, *self._shelves)}
        connector = {"class": "lucille_testing.sync_histories.Shelves", "pipeline": "main", **source}
        connector["splitAfter"] = self._split_after
        stage = {"class": "lucille_testing.sync_parts.Cut", "edition": self._edition, "fail": trouble(*_IDS)}
        return {
            **self._config,
            "connectors": [{**connector, "sync": {"maxDeleteShare": 1}}],
            "pipelines": [{"name": "main", "stages": [stage]}],
            "worker": {"threads": self.random.randint(1, 3)},
            "indexer": {**self._config["indexer"], "batchSize": self.random.randint(1, 4)},
        }

    def change(self) -> None:
        self._past.append(copy.deepcopy(self._shelves))
        for _ in range(self.random.randint(1, 3)):
            self._change_one_thing()

    def _change_one_thing(self) -> None:
        chance = self.random
        shelf = self._shelves.setdefault(name := f"s{chance.randint(1, 5)}", [])
        match chance.choice(["add", "add", "edit", "edit", "move", "delete", "empty", "reorder", "revert", "edition"]):
            case "add":  # Perhaps under an id that is taken.
                shelf.insert(chance.randint(0, len(shelf)), self._record())
            case "edit" if shelf:
                (record := chance.choice(shelf)).update(self._record(), id=record["id"])
            case "move" if shelf:
                record = shelf.pop()
                chance.choice(list(self._shelves.values())).append(record)
            case "delete" if shelf:
                shelf.pop(chance.randrange(len(shelf)))
            case "empty":
                del self._shelves[name]
            case "reorder":
                self._shelves[name] = self._shelves.pop(name)[::-1]
            case "revert":
                self._shelves = copy.deepcopy(chance.choice(self._past))
            case "edition":
                self._edition = chance.randint(0, 2)

    def _record(self) -> Record:
        chance = self.random
        return {
            "id": chance.choice(_IDS),
            "text": f"v{chance.randint(1, 3)}",
            "parts": chance.randint(0, 3),
            "shelf": f"r{chance.randint(1, 2)}",
        }
