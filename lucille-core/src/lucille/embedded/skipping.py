"""How a recipe names the values that only look like text in JSON: bytes, datetimes, and a vector's model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lucille.document import Document

Place = tuple[str | int, ...]
"""The keys and positions that lead from a document to one of its values."""
PlaceTree = dict[str | int, "PlaceTree"]

_NEVER_SEARCHED = frozenset({float, bool, type(None)})


def find_skipped(
    fields: Mapping[str, Any], is_skipped: Callable[[Place, object], bool]
) -> tuple[frozenset[str], tuple[Place, ...]]:
    """The keys under which a document has nothing but skipped values, and the places of its other skipped values.

    Keys come first because documents of one kind then share a recipe, however long their lists are.
    """
    skipped: list[tuple[str, Place]] = []
    searched: set[str | int] = set()

    def visit(key: str, place: Place, value: Any) -> None:
        if isinstance(value, dict | Document):
            for inner_key, item in value.items():
                visit(str(inner_key), (*place, str(inner_key)), item)
        elif isinstance(value, list | tuple):
            for position, item in enumerate(value):
                if type(item) not in _NEVER_SEARCHED:
                    visit(key, (*place, position), item)
        elif is_skipped(place, value):
            skipped.append((key, place))
        elif hasattr(value, "tolist"):
            visit(key, place, value.tolist())
        elif type(value) not in _NEVER_SEARCHED:
            searched.update(place)

    visit("", (), fields)
    keys = frozenset(key for key, _ in skipped if key not in searched)
    return keys, tuple(place for key, place in skipped if key in searched)


def as_tree(places: Iterable[Place]) -> PlaceTree:
    tree: PlaceTree = {}
    for place in places:
        branch = tree
        for step in place:
            branch = branch.setdefault(step, {})
    return tree


def without(value: Any, places: PlaceTree) -> Any:
    """A value from JSON, with None in those of the places that it has."""
    if not places:
        return None
    if type(value) is dict:
        return {key: without(item, places[key]) if key in places else item for key, item in value.items()}
    if type(value) is list:
        return [without(item, places[at]) if at in places else item for at, item in enumerate(value)]
    return value
