"""Exact values of stored fields, by which a search is filtered and documents are deleted."""

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from lucille.errors import LucilleError
from lucille.java import as_text

Scalar = str | int | float | bool
Filters = Mapping[str, Scalar | Iterable[Scalar]]
"""Filters as a caller gives them: a value for each field, or several."""

_decode_number = msgspec.json.Decoder(int | float).decode


def as_texts(filters: Filters | None) -> dict[str, Sequence[str]]:
    """The filters with a list of texts for each field, as a SearchQuery has them."""
    if not isinstance(filters, Mapping | None):
        raise LucilleError('filters must be a dict, such as {"year": 2025}')
    texts: dict[str, Sequence[str]] = {}
    for name, given in (filters or {}).items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
        if not all(isinstance(value, Scalar) for value in values):
            raise LucilleError(f'the filter on "{name}" takes text, a number or a boolean, or a list of those')
        texts[name] = [as_text(value) for value in values]
    return texts


def exact_values(value: Any) -> set[str]:
    """A stored field's value as text, or each value of a list. Objects and nulls have none."""
    if type(value) is str:
        return {value}
    return {as_text(each) for each in (value if isinstance(value, list) else [value]) if isinstance(each, Scalar)}


def filter_values(value: Any) -> set[Hashable]:
    """The values by which a filter finds a stored field: its texts, and its numbers however they are spelt."""
    values: set[Hashable] = {*exact_values(value)}
    for each in value if isinstance(value, list) else [value]:
        if type(each) is float or type(each) is int:
            values.add(_number(each))
    return values


def wanted_values(texts: Iterable[str]) -> set[Hashable]:
    """The counterpart of `filter_values`: `1.0` finds the number 1, but not the text `1`."""
    values: set[Hashable] = set()
    for text in texts:
        values.add(text)
        with contextlib.suppress(ValueError, msgspec.DecodeError):
            values.add(_number(_decode_number(text)))
    return values


def passes(doc_id: str, fields: Mapping[str, Any], wanted: Mapping[str, set[Hashable]]) -> bool:
    return all(
        not filter_values(doc_id if name == "id" else fields.get(name)).isdisjoint(values)
        for name, values in wanted.items()
    )


def _number(number: float) -> Hashable:
    """A number's key. It holds text, as a search by vector compares hashes, and -1 and -2 have the same one."""
    return "number", str(int(number) if isinstance(number, float) and number.is_integer() else number)
