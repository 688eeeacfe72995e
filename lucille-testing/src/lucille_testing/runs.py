"""Runs on the real runtime, with the indexer bypassed and everything recorded."""

import os
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from lucille import Connector, Document, Stage, provisional
from lucille.provisional import (
    ConfigLike,
    RunConfig,
    RunOptions,
    StageLike,
    ingestion_config,
    load_run_config,
)
from lucille_testing.history import History, HistoryRecorder

NO_INDEXER = {"indexer": {"type": "Nop"}}


def run_config(config: ConfigLike) -> History:
    """Runs a config file, or the same as a dict. Nothing is indexed, and no state is read or written."""
    return record(load_run_config(config), keep_state=False)


def run_stages(stages: Iterable[StageLike], documents: Iterable[Document | Mapping[str, Any]]) -> History:
    """Takes documents through stages, given as settings dicts, instances or functions.

    If the documents have a `run_id`, it is the id of the run.
    """
    documents = list(documents)
    run_id = next((doc["run_id"] for doc in documents if "run_id" in doc), None)
    config = load_run_config(ingestion_config(documents, stages, None, NO_INDEXER))
    return record(config, keep_state=False, run_id=run_id)


def run_connector(
    connector: Connector | Mapping[str, Any],
    state: str | os.PathLike[str] | None = None,
    *,
    stages: Iterable[Stage | Mapping[str, Any]] = (),
) -> History:
    """Runs a connector, given as its settings or as an instance, into a pipeline of `stages`.

    Give two calls the same `state` folder to see what a second run does.
    """
    if isinstance(connector, Connector):
        pipeline = connector.pipeline = connector.pipeline or "main"
    else:
        pipeline = connector.get("pipeline") or "main"
        connector = {**connector, "pipeline": pipeline}
    values = {"connectors": [connector], "pipelines": [{"name": pipeline, "stages": list(stages)}], **NO_INDEXER}
    if state is not None:
        values["runner"] = {"state": os.fspath(state)}
    return record(load_run_config(values), keep_state=state is not None)


def record(config: RunConfig, *, keep_state: bool, run_id: str | None = None) -> History:
    recorder = HistoryRecorder(run_id := run_id or str(uuid.uuid4()))
    options = RunOptions(
        run_id=run_id, bypass_indexer=True, keep_state=keep_state, recorder=recorder, observers=[recorder]
    )
    return replace(recorder.history, result=provisional.run_config(config, options))
