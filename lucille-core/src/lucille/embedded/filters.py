"""Exact values of stored fields, by which a search is filtered and documents are deleted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lucille.errors import LucilleError
from lucille.java import as_text

Scalar = str | int | float | bool
Filters = Mapping[str, Scalar | Iterable[Scalar]]
"""Filters as a caller gives them: a value for each field, or several."""


def as_texts(filters: Filters | None) -> dict[str, Sequence[str]]:
    """Filters as a SearchQuery has them."""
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


def filter_values(value: Any) -> set[str]:
    """The texts under which a filter finds a stored field: `12.0` is also `12`."""
    texts = exact_values(value)
    for each in value if isinstance(value, list) else [value]:
        if type(each) is float:
            texts.add(str(int(each)) if each.is_integer() else str(each))
    return texts


def passes(doc_id: str, fields: Mapping[str, Any], filters: Mapping[str, Sequence[str]]) -> bool:
    return all(
        not filter_values(doc_id if name == "id" else fields.get(name)).isdisjoint(values)
        for name, values in filters.items()
    )
