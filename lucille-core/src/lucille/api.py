"""Running Lucille from Python. Signal handlers and the logging set-up are left alone."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from lucille.components.coercion import plain
from lucille.components.indexer import Indexer
from lucille.config.loading import ConfigLike, load_run_config, read_source
from lucille.document import Document
from lucille.ingestion import Frame, StageLike, ingestion_config
from lucille.results import RunResult
from lucille.runtime.replay import replay_config
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions


def load_config(path: str | os.PathLike[str], overrides: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Reads and resolves a HOCON file, without validating its components. `overrides` are as with `-D`."""
    values: dict[str, Any] = plain(read_source(path, overrides)[0].values)
    return values


def run(config: ConfigLike, overrides: Mapping[str, str] | None = None) -> RunResult:
    """Runs a config file or dict. A bad config raises ConfigError; any other failure is in the result."""
    return run_config(load_run_config(config, overrides), RunOptions())


def replay(config: ConfigLike, overrides: Mapping[str, str] | None = None) -> RunResult:
    """Sends a config's dead letters through its pipelines again."""
    return replay_config(load_run_config(config, overrides), RunOptions())


def ingest(
    documents: Iterable[Document | Mapping[str, Any]] | Frame,
    stages: Iterable[StageLike] = (),
    indexer: Indexer | None = None,
    *,
    name: str = "ingest",
    config: Mapping[str, Any] | None = None,
) -> RunResult:
    """Takes documents, dicts with an `id` or a DataFrame through `stages` into `indexer` or the embedded index.

    A stage is an instance, a settings dict, or a function that changes a document and may yield children. `config`
    gives other top-level blocks: `{"worker": {"threads": 4}}`. `documents` is read on the calling thread.

    With `config={"sync": {}}`, unchanged documents are skipped, and those that an earlier call of the same `name`
    brought and this one lacks are deleted.
    """
    values = ingestion_config(documents, stages, indexer, config or {}, name)
    return run_config(load_run_config(values), RunOptions(in_callers_thread=True))
