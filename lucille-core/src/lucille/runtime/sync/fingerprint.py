"""Digests of a document, and of everything else that decides what it becomes."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from lucille.components.connector import Connector
from lucille.components.settings import Settings
from lucille.components.stage import Stage
from lucille.config.run_config import PipelineConfig, RunConfig
from lucille.config.secrets import Scrubber, declared_secrets, is_secret_key
from lucille.errors import StageError, describe_error
from lucille.plugins.context import Blueprint, release
from lucille.state.ledger.read import Fingerprint

_SHAPING_OPTIONS = (
    *("id_override_field", "index_override_field", "routing_field", "whitelist", "blacklist"),
    *("deletion_marker_field", "deletion_marker_field_value"),
)


def fingerprint(config: RunConfig, pipeline: PipelineConfig, connector: Connector) -> Fingerprint:
    if connector.sync is None:
        return []
    indexing = config.environment.indexing
    shaping = [getattr(indexing, name) for name in _SHAPING_OPTIONS]
    if indexing.vector_fields or indexing.stored_only_vectors:
        shaping.append([indexing.vector_fields, indexing.stored_only_vectors])
    if indexing.send_enabled and (own := _indexers_own(config)) is not None:
        shaping.append(own)
    return [
        ("the connector", _digest([connector.doc_id_prefix, sorted(connector.sync.ignore_fields)])),
        *((f'stage "{name}"', _digest(_describe(config, name, stage))) for name, stage in pipeline.stages.items()),
        ("the indexer block", _digest(shaping)),
    ]


def reading_fingerprint(blueprint: Blueprint[Connector], connector: Connector) -> str:
    """A digest of what decides which documents a connector finds."""
    settings = _decisive(connector, blueprint.block, "name", "pipeline", "sync")
    code = connector.context.fingerprint_code(blueprint.cls)
    places = [str(path.absolute()) for path in connector.local_sources()]  # A setting may name them relatively.
    return _digest([blueprint.cls.__name__, sorted(settings.items()), connector.fingerprint(), code, places])


def _indexers_own(config: RunConfig) -> str | None:
    indexer = config.indexer.instance or config.indexer.build(config.environment)
    return indexer.fingerprint()


def _describe(config: RunConfig, name: str, blueprint: Blueprint[Stage]) -> list[Any]:
    """The parts of a stage's fingerprint: its class, settings, files and code.

    The settings count as they are written, so that a release which adds one changes no fingerprint.
    """
    stage = blueprint.build(config.environment, name=name)
    try:
        lists = [each.values_path for each in stage.conditions if each.values_path]
        own = [stage.fingerprint(), stage.context.hash_files(lists)]
    except Exception as error:
        raise StageError(f'stage "{name}" has no fingerprint: {describe_error(error)}') from error
    finally:
        release(stage)
    given = repr(blueprint.instance) if blueprint.instance else _decisive(stage, blueprint.block, "name", "enabled")
    return [blueprint.cls.__name__, given, own, stage.context.fingerprint_code(blueprint.cls)]


def _decisive(built: Settings, block: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """A block without its tuning and its secrets. A user's own field may be called "token", and is no secret."""
    unimportant = {*others, *built.keys_marked("tuning")}
    settings = {field.alias or name: (name, field.annotation) for name, field in built.setting_fields().items()}
    kept = {key: value for key, value in block.items() if key not in unimportant}
    for key, value in kept.items():
        name, annotation = settings.get(key, ("", None))
        if isinstance(nested := getattr(built, name, None), Settings) and isinstance(value, Mapping):
            kept[key] = _decisive(nested, value)
        elif not name or is_secret_key(key) or _is_url(value) or any(declared_secrets(annotation, value)):
            kept[key] = Scrubber(declared_secrets(annotation, value)).mask_secrets(value, key)
    return kept


def _is_url(value: object) -> bool:
    return isinstance(value, str) and "://" in value


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:24]
