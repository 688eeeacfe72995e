"""What the seeded histories of sync share: their stage, the index that they expect, and runs that are cut off."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

from lucille import Document, Indexer, Stage, StageError, StateError, setting
from lucille.provisional import (
    Finding,
    JobState,
    RetryingSender,
    RunConfig,
    RunOptions,
    load_run_config,
    open_verifier,
    run_config,
)

Record = dict[str, Any]


class Cut(Stage):
    """Gives a record as many children as it has `parts`, and drops it if it has none."""

    edition: int
    fail: str = setting("", tuning=True)
    outage: bool = setting(False, tuning=True)

    def process_document(self, doc: Document) -> Iterator[Document]:
        if self.outage:
            raise StageError("the service is down")
        if "file_content" in doc:
            doc.fields.update(json.loads(doc.fields.pop("file_content")))
        doc["text"] = f"{doc['text']} in edition {self.edition}"
        for part in range(doc["parts"]):
            yield Document(f"{doc.id}-{part + self.edition}", text=doc["text"], shelf=doc["shelf"])
        if doc.id == self.fail:
            raise StageError("it is told to")
        if not doc["parts"]:
            doc.drop()


def texts_of(published: Iterable[Record], edition: int) -> dict[str, str]:
    """What the index must hold of some records after `Cut`. Of those with one id, the last has the children."""
    texts, last = {}, {}
    for record in published:
        last[record["id"]] = record
        if record["parts"]:
            texts[record["id"]] = f"{record['text']} in edition {edition}"
    for doc_id, record in last.items():
        texts |= {f"{doc_id}-{part + edition}": texts[doc_id] for part in range(record["parts"])}
    return texts


def can_verify(config: Mapping[str, Any]) -> bool:
    indexer = load_run_config({**config, "connectors": [{"class": "SleepConnector", "duration": 0}]}).indexer
    return indexer.cls.list_ids is not Indexer.list_ids


def assert_verified(config: RunConfig) -> None:
    findings: list[Finding] = []
    with open_verifier(config) as verifier:
        verifier.verify(findings.append)
    assert not findings, f"verify found {findings}"


def as_file(config: Mapping[str, Any], path: Path | None) -> RunConfig:
    """The config, as if it had been read from that file."""
    return replace(load_run_config(config), path=path)


def run_cut_off(config: Mapping[str, Any], step: int | None, *, sigkill: bool, path: Path | None = None) -> None:
    """Runs a config, and ends the run at the write with this number."""
    if sigkill and step is not None:
        command = [sys.executable, "-m", __name__, json.dumps(config), str(step), str(path or "")]
        assert subprocess.run(command, check=False).returncode in (0, -signal.SIGKILL)
    else:
        with _cut_off(step, _refuse):
            run_config(as_file(config, path), RunOptions())


def _refuse() -> None:
    raise StateError("the run is cut off")


@contextlib.contextmanager
def _cut_off(step: int | None, end: Callable[[], None]) -> Iterator[None]:
    """Calls `end` before every write to the state or the index, from the one with this number on."""
    steps, lock = iter(range(sys.maxsize if step is None else step)), threading.Lock()

    def counted(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            with lock:
                if next(steps, None) is None:
                    end()
            return method(*arguments, **options)

        return call

    with (
        mock.patch.object(JobState, "transaction", counted(JobState.transaction)),
        mock.patch.object(RetryingSender, "send", counted(RetryingSender.send)),
    ):
        yield


if __name__ == "__main__":
    with _cut_off(int(sys.argv[2]), lambda: os.kill(os.getpid(), signal.SIGKILL)):
        run_config(as_file(json.loads(sys.argv[1]), Path(sys.argv[3]) if sys.argv[3] else None), RunOptions())
