"""Keeps numbers out of fields that would change them. Solr stores 4.99 as 4 in a `plong`, and says nothing."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

from lucille import NewField, Upsert
from lucille_solr.client import SolrClient
from lucille_solr.schema import DOUBLE_CLASSES, INT_CLASSES, LONG_CLASSES, add_fields

Number = int | float | Decimal

_INT, _LONG = 2**31, 2**63
_KINDS = {"int": INT_CLASSES, "long": LONG_CLASSES, "double": DOUBLE_CLASSES}


class NumberGuard:
    """Checks the numbers for one collection. It asks the schema about a field at its first fraction or large number."""

    def __init__(self, client: SolrClient, collection: str) -> None:
        self._client = client
        self._collection = collection
        self._kinds: dict[str, str] = {}
        self._unchecked: set[str] = set()

    def refusals(self, upserts: Mapping[int, Upsert]) -> dict[int, str]:
        """The reasons, by position, of the documents with a number that Solr would change."""
        bodies = [(at, body) for at, upsert in upserts.items() for body in (upsert.body, *upsert.children)]
        found = [
            (position, name, number)
            for position, body in bodies
            for name, value in body.items()
            if type(value) is not str and name not in self._unchecked
            for number in _fractions_and_large_numbers(value)
        ]
        if unknown := {name for _, name, _ in found} - self._kinds.keys():
            with_fractions = {name for _, name, number in found if not _is_whole(number)}
            first_values = {
                name: next(body[name] for _, body in bodies if body.get(name) is not None) for name in unknown
            }
            # Solr would guess a missing field's type from its first value, which may be whole.
            self._look_up(unknown, {name for name in unknown & with_fractions if _is_numeric(first_values[name])})
        return {
            position: f'Solr would change the number in "{name}", whose type is {kind}. '
            "Round it in the pipeline, or copy it to a new field of the type pdoubles or string"
            for position, name, number in found
            if (kind := self._kinds.get(name)) and not _holds(kind, number)
        }

    def _look_up(self, names: set[str], to_add: set[str]) -> None:
        fields = [NewField(name, "other", may_have_fractions=True) for name in sorted(to_add)]
        schema = add_fields(self._client, self._collection, fields)
        for name in names:
            if schema is None:
                self._unchecked.add(name)
            elif kind := next((kind for kind, classes in _KINDS.items() if schema.is_of_class(name, *classes)), None):
                self._kinds[name] = kind
            elif schema.field(name) is not None:  # A missing one is looked up again, once Solr has guessed it.
                self._unchecked.add(name)


def _fractions_and_large_numbers(value: Any) -> Iterator[Number]:
    for each in value if isinstance(value, list | tuple) else [value]:
        if isinstance(each, Number) and not (_is_whole(each) and -_INT <= each < _INT):
            yield each


def _is_whole(number: Number) -> bool:
    return isinstance(number, int) or float(number).is_integer()


def _is_numeric(value: Any) -> bool:
    """Whether Solr would take it, or the first of a list, for a number."""
    try:
        float(value[0] if isinstance(value, list | tuple) and value else value)
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, list) and not value
    return True


def _holds(kind: str, number: Number) -> bool:
    if kind == "double":
        return not isinstance(number, int) or (abs(number) < 2**1023 and float(number) == number)
    limit = _INT if kind == "int" else _LONG
    return _is_whole(number) and -limit <= number < limit
