"""Builds the config behind `lucille.ingest`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lucille.components.indexer import Indexer
from lucille.components.problems import beneath
from lucille.components.stage import Stage
from lucille.components.sync_options import SyncOptions
from lucille.config.indexer_choice import INSTANCE_KEY
from lucille.document import Document
from lucille.errors import ConfigError
from lucille.ingestion.connector import IterableConnector
from lucille.ingestion.frames import records_of
from lucille.ingestion.functions import function_stage

StageLike = Stage | Mapping[str, Any] | Callable[[Document], Any]


def ingestion_config(
    documents: Any,
    stages: Iterable[StageLike],
    indexer: Indexer | None,
    config: Mapping[str, Any],
    name: str = "ingest",
) -> dict[str, Any]:
    """The whole config of a run. Raises ConfigError for an argument that would be ignored."""
    blocks = dict(config)
    for key in ("connectors", "pipelines"):
        if key in blocks:
            raise ConfigError("cannot be given to ingest, which makes its own; use lucille.run", at=key)
    _refuse_class(indexer, "indexer")
    if indexer is not None and not isinstance(indexer, Indexer):
        raise ConfigError('must be an Indexer. Settings go in config={"indexer": {"type": ...}}', at="indexer")
    records, sync = records_of(documents), _sync_options(blocks.pop("sync", None))
    connector = IterableConnector(name=name, pipeline="main", sync=sync, documents=lambda: records)
    return {
        **blocks,
        "connectors": [connector],
        "pipelines": [{"name": "main", "stages": _stage_entries(stages)}],
        INSTANCE_KEY: indexer,
    }


def _sync_options(block: object) -> SyncOptions | None:
    if block is None:
        return None
    if not isinstance(block, Mapping):
        raise ConfigError('must be a block: config={"sync": {}}', at="sync")
    try:
        return SyncOptions.from_config(block)
    except ConfigError as error:
        raise ConfigError(beneath(("sync",), error)) from None


def _stage_entries(stages: Iterable[StageLike]) -> list[Any]:
    if isinstance(stages, Stage | Mapping) or callable(stages):
        raise ConfigError("must be a list, even of one stage", at="stages")
    entries: list[Any] = []
    for position, stage in enumerate(stages):
        _refuse_class(stage, "stages", position)
        if callable(stage):
            name = getattr(stage, "__name__", "")
            is_free = name.isidentifier() and all(getattr(entry, "name", None) != name for entry in entries)
            stage = function_stage(stage, name if is_free else "")
        entries.append(stage)
    return entries


def _refuse_class(component: object, *at: str | int) -> None:
    if isinstance(component, type):
        raise ConfigError(f"must be an instance, not a class: write {component.__name__}(...)", at=at)
