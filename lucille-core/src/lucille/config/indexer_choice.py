"""Which indexer a config asks for."""

from collections.abc import Mapping
from typing import Any

from lucille.components.indexer import Indexer
from lucille.components.indexing_options import IndexingOptions
from lucille.components.problems import beneath, did_you_mean
from lucille.errors import ConfigError
from lucille.plugins.catalog import INDEXER_OF_BLOCK, PLUGIN_OF
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.plugins.registry import find_class, installed

INSTANCE_KEY = "indexerInstance"
"""Where `lucille.ingest` puts an indexer that the caller constructed."""


def choose_indexer(
    values: Mapping[str, Any], options: IndexingOptions, environment: Environment, notes: list[str]
) -> Blueprint[Indexer]:
    if isinstance(instance := values.get(INSTANCE_KEY), Indexer):
        return Blueprint(type(instance), instance=instance)
    if options.class_name is not None:
        key, name = "class", options.class_name
    elif options.type is not None:
        key, name = "type", _class_of_type(options.type)
    elif values.get("indexer") is not None:
        raise ConfigError("needs a type, such as `type: SQLite`, or a class", at="indexer")
    else:
        _refuse_a_forgotten_indexer(values)
        notes.append("The config has no indexer block, so documents go to the embedded index.")
        key, name = "type", "SQLiteIndexer"
    try:
        cls: type[Indexer] = find_class(Indexer, name, environment.config_folder)
    except ConfigError as error:
        raise ConfigError(beneath(("indexer", key), error)) from error.__cause__
    return Blueprint(cls, _own_block(values, cls.config_key))


def _class_of_type(written: str) -> str:
    names = [name for name in PLUGIN_OF if name.endswith("Indexer")]
    names += [point.name for point in installed(Indexer.entry_point_group)]
    types = {name.removesuffix("Indexer"): name for name in names}
    for short, name in types.items():
        if written.lower() in (short.lower(), name.lower()):
            return name
    advice = did_you_mean(written, types) or f" There are: {', '.join(sorted(types))}."
    raise ConfigError(f'no indexer is called "{written}".{advice}', at=("indexer", "type"))


def _own_block(values: Mapping[str, Any], key: str | None) -> Mapping[str, Any]:
    if key is None:
        return {}
    spellings = [other for other, kind in INDEXER_OF_BLOCK.items() if kind == INDEXER_OF_BLOCK.get(key)]
    block: Any = next((values[each] for each in (key, *spellings) if values.get(each) is not None), {})
    if not isinstance(block, Mapping):
        raise ConfigError("must be a block, such as { key: value }", at=key)
    return block


def _refuse_a_forgotten_indexer(values: Mapping[str, Any]) -> None:
    """Refuses a config that seems to mean another indexer, so that the default index does not take its documents."""
    for key, block in values.items():
        if not isinstance(block, Mapping | list) or key == "indexer":
            continue
        if did_you_mean(key, ["indexer"]):
            raise ConfigError('is not a block of Lucille. Did you mean "indexer"?', at=key)
        if key in INDEXER_OF_BLOCK:
            raise ConfigError(f"is not used until you add `indexer.type: {INDEXER_OF_BLOCK[key]}`", at=key)
