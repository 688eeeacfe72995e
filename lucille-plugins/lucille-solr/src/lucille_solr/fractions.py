"""Keeps fractions out of fields for whole numbers, where Solr would store 4.99 as 4 without a word."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from lucille import NewField, Upsert
from lucille_solr.client import SolrClient
from lucille_solr.schema import add_fields

_WHOLE_NUMBER_CLASSES = ("IntPointField", "LongPointField", "TrieIntField", "TrieLongField")


class FractionGuard:
    """Watches one collection's numeric fields. The schema is asked about a field when its first fraction comes."""

    def __init__(self, client: SolrClient, collection: str) -> None:
        self._client = client
        self._collection = collection
        self._undecided: dict[str, NewField] = {}
        self._whole: set[str] = set()

    def watch(self, fields: Sequence[NewField]) -> None:
        self._undecided |= {field.name: field for field in fields if field.may_have_fractions}

    def refusals(self, upserts: Mapping[int, Upsert]) -> dict[int, str]:
        """The reasons, by position, of the documents that would lose a fraction."""
        watched = [*self._undecided, *self._whole]
        found = [
            (position, name)
            for position, upsert in upserts.items()
            for body in (upsert.body, *upsert.children)
            for name in watched
            if _has_fraction(body.get(name))
        ]
        if names := {name for _, name in found} & self._undecided.keys():
            self._decide(names)
        return {
            position: f'"{name}" has a fraction, which Solr would cut off, as that field is for whole numbers. '
            "Round it in the pipeline, or give it a field of the type pdoubles"
            for position, name in found
            if name in self._whole
        }

    def _decide(self, names: set[str]) -> None:
        # A missing field is added now, since Solr would guess its type from a first value that may be whole.
        schema = add_fields(self._client, self._collection, [self._undecided[name] for name in sorted(names)])
        for name in names:
            del self._undecided[name]
            if schema is not None and schema.is_of_class(name, *_WHOLE_NUMBER_CLASSES):
                self._whole.add(name)


def _has_fraction(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_fraction, value))
    return isinstance(value, float | Decimal) and not float(value).is_integer()
