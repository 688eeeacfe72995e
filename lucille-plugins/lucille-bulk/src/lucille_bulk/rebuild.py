"""Creates indexes, and replaces the index behind an alias."""

import json
import re
from typing import Any

from lucille import IndexerError
from lucille_bulk.client import Client, index_path
from lucille_bulk.mappings import IndexMapping
from lucille_bulk.vectors import VectorSupport

DEFERRED = "deferred"
"""The note with inherited mappings that may be wrong for vectors. Each is applied once a document shows its field."""
FLOAT_TYPES = ("float", "double", "half_float")

# Settings that belong to one index's own past, and that a new one refuses or must not inherit.
_NOT_INHERITED = (
    "index.blocks.",
    "index.creation_date",
    "index.history.",
    "index.provided_name",
    "index.resize.",
    "index.routing.allocation.initial_recovery.",
    "index.uuid",
    "index.verified_before_close",
    "index.version.",
)


def create_index(client: Client, name: str, definition: dict[str, Any], vectors: VectorSupport | None = None) -> None:
    """Creates an index unless it is there. Given `vectors`, it adds the settings for them if the server has those."""
    extra = {f"index.{key}": value for key, value in vectors.index_settings.items()} if vectors else {}
    body = definition | {"settings": definition.get("settings", {}) | extra} if extra else definition
    try:
        client.call("PUT", index_path(name), body)
    except IndexerError as error:
        if "resource_already_exists_exception" in str(error):  # Another lane, or an earlier attempt, was first.
            return
        if error.status != 400 or not extra:
            raise
        create_index(client, name, definition)


def create_successor(
    client: Client, alias: str, name: str, definition: dict[str, Any] | None, vectors: VectorSupport | None
) -> None:
    """Creates an empty index from `definition`, or else with the mappings and settings of the present one."""
    _, present = _present_index(client, alias)
    if definition is not None:
        create_index(client, name, {key: value for key, value in definition.items() if key != "aliases"})
        return
    settings = {key: value for key, value in present.get("settings", {}).items() if not key.startswith(_NOT_INHERITED)}
    mappings = _without_possible_vectors(IndexMapping(alias, present.get("mappings", {})), vectors, settings)
    create_index(client, name, {"settings": settings, "mappings": mappings}, vectors)


def move_alias(client: Client, alias: str, successor: str) -> None:
    """Points the alias at the successor in one step.

    The old index is removed if an earlier rebuild made it or if it has the alias's own name, and its other aliases
    then move too. Any other index is someone else's to remove.
    """
    _apply_deferred(client, successor)
    name, present = _present_index(client, alias)
    aliases = {alias: present.get("aliases", {}).get(alias, {})}
    if name in (None, successor):
        removals = []
    elif re.fullmatch(rf"{re.escape(alias)}(-rebuild-\d+)?", name):
        removals = [{"remove_index": {"index": name}}]
        aliases |= present["aliases"]
    else:
        removals = [{"remove": {"index": name, "alias": alias}}]
    additions = [{"add": {"index": successor, "alias": each, **options}} for each, options in aliases.items()]
    client.call("POST", "/_aliases", {"actions": [*additions, *removals]})


def _without_possible_vectors(present: IndexMapping, vectors: VectorSupport | None, settings: object) -> dict[str, Any]:
    """The mappings to inherit. A field that holds vectors as floats, or of another length, must be mapped anew."""
    kinds = (*FLOAT_TYPES, vectors.field_type) if vectors else ()
    meta = present.meta_with({})
    # Something else may name a field, such as an alias or `index.sort`, and then it must be there from the start.
    everything = json.dumps([present.body | {"_meta": meta}, settings])
    deferred = {
        name: mapping
        for name, mapping in present.properties.items()
        if mapping.get("type") in kinds and everything.count(json.dumps(name)) == 1
    }
    kept = {name: mapping for name, mapping in present.properties.items() if name not in deferred}
    return present.body | {"properties": kept, "_meta": present.meta_with({DEFERRED: deferred} if deferred else {})}


def _apply_deferred(client: Client, index: str) -> None:
    """Gives the new index the inherited mappings of the fields that no document had."""
    present = IndexMapping.read(client, index)
    if present is None or DEFERRED not in present.notes:
        return
    notes = present.notes
    unused = {name: mapping for name, mapping in notes.pop(DEFERRED).items() if name not in present.properties}
    client.call("PUT", f"{index_path(index)}/_mapping", {"properties": unused, "_meta": present.meta_with(notes)})


def _present_index(client: Client, alias: str) -> tuple[Any, dict[str, Any]]:
    """The name and definition of the index that `alias` stands for. The name is None if there is none."""
    found = client.call("GET", f"{index_path(alias)}?flat_settings=true", allow=[404]) or {None: {}}
    if len(found) > 1:
        raise IndexerError(f"cannot rebuild {alias}, as it stands for several indexes: {', '.join(found)}", fatal=True)
    name, present = next(iter(found.items()))
    if "data_stream" in present:
        raise IndexerError(f"cannot rebuild {alias}, as it is a data stream: use --full", fatal=True)
    return name, present
