"""A collection's schema, and the fields that Lucille adds to a managed one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from lucille import IndexerError, NewField
from lucille_solr.client import SolrClient, collection_path

# The endings of the field classes for each kind of value, for `Schema.is_of_class`.
INT_CLASSES = ("IntPointField", "TrieIntField")
LONG_CLASSES = ("LongPointField", "TrieLongField")
FLOAT_CLASSES = ("FloatPointField", "TrieFloatField")
DOUBLE_CLASSES = ("DoublePointField", "TrieDoubleField")
DATE_CLASSES = ("DatePointField", "TrieDateField")


@dataclass(frozen=True)
class Schema:
    """What the Schema API says of a collection."""

    described: dict[str, Any]

    @classmethod
    def read(cls, client: SolrClient, collection: str) -> "Schema":
        return cls(client.call("GET", f"{collection_path(collection)}/schema").get("schema", {}))

    @property
    def key(self) -> str:
        return str(self.described.get("uniqueKey", "id"))

    def field_names(self) -> list[str]:
        return [field["name"] for field in self.described.get("fields", ())]

    def field(self, name: str) -> dict[str, Any] | None:
        """The field's properties over those of its type, such as `class`. A dynamic field counts."""
        matching = [field for field in self.described.get("fields", ()) if field["name"] == name]
        dynamic = sorted(self.described.get("dynamicFields", ()), key=lambda field: -len(field["name"]))
        matching += [field for field in dynamic if fnmatchcase(name, field["name"])]
        return (self.field_type(matching[0]["type"]) or {}) | matching[0] if matching else None

    def field_type(self, name: str) -> dict[str, Any] | None:
        return next((each for each in self.described.get("fieldTypes", ()) if each["name"] == name), None)

    def is_of_class(self, name: str, *endings: str) -> bool:
        return str((self.field(name) or {}).get("class")).endswith(endings)

    def string_copy_of(self, name: str) -> str | None:
        copies = (each["dest"] for each in self.described.get("copyFields", ()) if each["source"] == name)
        return next((dest for dest in copies if self.is_of_class(dest, "StrField")), None)


def add_fields(client: SolrClient, collection: str, fields: Sequence[NewField]) -> Schema | None:
    """Adds those fields that the schema lacks, and returns the schema, or None if the user may not read it.

    Raises a fatal IndexerError if vectors could not be searched.
    """
    try:
        schema = Schema.read(client, collection)
    except IndexerError as error:
        if error.status == 403:  # A user who may write need not be allowed to read the schema.
            return None
        raise
    refusal = None
    for _ in range(2):  # Another lane may be adding the same fields.
        if not (commands := _commands(schema, fields)):
            break
        try:
            client.call(
                "POST", f"{collection_path(collection)}/schema", json.dumps(commands).encode(), "application/json"
            )
        except IndexerError as error:
            if error.status not in (400, 403):
                raise
            refusal = error
        schema = Schema.read(client, collection)
    if "already exists" in str(refusal) and _commands(schema, fields):
        raise IndexerError(f"the schema of {collection} does not yet show a field that was just added", retryable=True)
    for field in fields:
        if field.kind == "vector":
            _check_vector(schema, collection, field, refusal)
    return schema


def _commands(schema: Schema, fields: Sequence[NewField]) -> dict[str, list[Any]]:
    types: dict[str, Any] = {}
    added, copies = [], []
    for field in fields:
        if schema.field(field.name) is not None:
            continue
        common = {"name": field.name, "indexed": True, "stored": True}
        if field.kind == "vector":
            kind = f"lucille_vector_{field.length}"
            if schema.field_type(kind) is None:
                vector = {"vectorDimension": field.length, "similarityFunction": "cosine"}
                types[kind] = {"name": kind, "class": "solr.DenseVectorField", **vector}
            added.append(common | {"type": kind})
        elif field.kind == "exact" and schema.field_type("string"):
            added.append(common | {"type": "string", "multiValued": field.is_list})
        elif field.kind == "text" and schema.field_type("text_general"):
            added.append(common | {"type": "text_general", "multiValued": True})
        elif field.may_have_fractions and schema.field_type("pdoubles"):
            added.append(common | {"type": "pdoubles"})
        else:
            continue
        # Solr makes this copy for the text that it guesses, and filters and facets use it.
        if field.kind in ("exact", "text") and schema.is_of_class(f"{field.name}_str", "StrField"):
            copies.append({"source": field.name, "dest": f"{field.name}_str", "maxChars": 256})
    commands = {"add-field-type": list(types.values()), "add-field": added, "add-copy-field": copies}
    return {command: entries for command, entries in commands.items() if entries}


def _check_vector(schema: Schema, collection: str, field: NewField, refusal: IndexerError | None) -> None:
    if (found := schema.field(field.name)) is None:
        why = f"the field could not be added ({refusal})"
        mend = f"Add it to the schema as a solr.DenseVectorField with vectorDimension {field.length}"
    else:
        if not schema.is_of_class(field.name, "DenseVectorField") or not found.get("indexed", True):
            why = f"its type is {found['type']}"
        elif int(found["vectorDimension"]) != field.length:
            why = f"they have {field.length} numbers, and it takes {found['vectorDimension']}"
        else:
            return
        # A rebuild would not do, as the new collection shares the schema.
        mend = "Put them in a field of a new name, such as with the stage's dest, or use a new collection"
    raise IndexerError(
        f'the collection {collection} cannot search the vectors in "{field.name}": {why}. {mend}. '
        f"If they are only to be stored, set indexer.storedOnlyVectors: [{field.name}]",
        fatal=True,
    )
