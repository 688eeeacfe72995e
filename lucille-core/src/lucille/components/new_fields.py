"""Tells an indexer what the fields of its documents hold, so that it can give each new field the right type."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from lucille.components.indexer import Operation, Upsert
from lucille.components.indexing_options import IndexingOptions

_EXACT_FIELDS = frozenset({"id", "parent_id", "citation", "readers"})
_TEXT_FIELDS = frozenset({"text", "title", "headings"})
_LARGEST_EXACT_INTEGER = 2**53
_NAME_OF_A_VECTOR = re.compile("embed|vec", re.IGNORECASE)
_USUAL_VECTOR_LENGTH = 64


@dataclass(frozen=True)
class NewField:
    """A top-level field that an indexer meets for the first time."""

    name: str
    kind: Literal["vector", "exact", "text", "other"]
    """`exact` is for ids, citations and readers, and `text` for a passage's words, whatever they happen to spell."""
    is_list: bool = False
    length: int = 0
    """How many numbers a vector has."""
    may_have_fractions: bool = False
    """Whether it holds numbers that a 64-bit float keeps exactly. Later ones need not be whole, even if these are."""


class NewFields:
    """Finds the fields of one index that no earlier batch had a value in: the documents' or their children's."""

    def __init__(self, options: IndexingOptions, *, of_children: bool = False) -> None:
        self._options = options
        self._of_children = of_children
        self._known: set[str] = set()

    def find(self, operations: Sequence[Operation]) -> list[NewField]:
        """The fields of these operations that are new.

        The same fields are found again until they are given to `remember`, so that a failed call can be retried.
        """
        upserts = [operation for operation in operations if isinstance(operation, Upsert)]
        if self._of_children:
            bodies = [child for upsert in upserts for child in upsert.children]
        else:
            bodies = [upsert.body for upsert in upserts]
        found = []
        for name in sorted(set[str]().union(*bodies) - self._known, key=str):
            values = [_plain(body.get(name)) for body in bodies]
            if values := [value for value in values if value is not None and value != []]:
                has_model = any(f"{name}_model" in body for body in bodies)
                found.append(self._describe(name, values, has_model=has_model))
        return found

    def remember(self, fields: Sequence[NewField]) -> None:
        self._known.update(field.name for field in fields)

    def _describe(self, name: str, values: list[Any], *, has_model: bool) -> NewField:
        is_list = any(isinstance(value, list) for value in values)
        number_lists = [value for value in values if _is_list_of(value, (int, float))]
        if number_lists and name not in self._options.stored_only_vectors:
            is_declared = has_model or name in self._options.vector_fields
            if is_declared or _look_like_vectors(name, number_lists):
                [(length, _)] = Counter(map(len, number_lists)).most_common(1)
                return NewField(name, "vector", is_list=True, length=length)
        if all(isinstance(value, str) or _is_list_of(value, (str,)) for value in values):
            if name in _EXACT_FIELDS:
                return NewField(name, "exact", is_list=is_list or name == "readers")
            if name in _TEXT_FIELDS:
                return NewField(name, "text", is_list=is_list)
        may_have_fractions = name not in self._options.stored_only_vectors and _suit_a_float(values)
        return NewField(name, "other", is_list=is_list, may_have_fractions=may_have_fractions)


def _suit_a_float(values: list[Any]) -> bool:
    """Whether the first value is a number, and none is an integer that a 64-bit float would change."""
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not isinstance(items[0], int | float | Decimal) or isinstance(items[0], bool):
        return False
    return not any(isinstance(item, int) and abs(item) > _LARGEST_EXACT_INTEGER for item in items)


def _look_like_vectors(name: str, lists: list[list[Any]]) -> bool:
    """Whether a field's lists of numbers look like embeddings. Prices, coordinates and lists of ids do not."""
    if not any(isinstance(number, float) for numbers in lists for number in numbers):
        return False
    if _NAME_OF_A_VECTOR.search(str(name)):
        return len(lists[0]) > 1
    if len({len(numbers) for numbers in lists}) > 1:
        return False
    if len(lists[0]) >= _USUAL_VECTOR_LENGTH:
        return True
    return len(lists[0]) > 2 and all(math.isclose(math.hypot(*numbers), 1, abs_tol=1e-4) for numbers in lists)


def _is_list_of(value: object, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, list) and all(isinstance(item, kinds) and not isinstance(item, bool) for item in value)


def _plain(value: Any) -> Any:
    """A tuple, or an array of numpy or torch, as a list."""
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value
