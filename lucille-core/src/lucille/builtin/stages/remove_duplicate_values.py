from typing import Any

from lucille import Document, FieldName, Stage, setting


class RemoveDuplicateValues(Stage):
    """Removes repeated values from lists, keeping the first of each.

    Case and type count: `1`, `1.0`, `"1"` and `true` are four values.

    Example:
        { class: RemoveDuplicateValues, fieldMapping { tags: tags, authors: distinct_authors } }
    """

    stateless = True

    field_mapping: dict[str, FieldName | None] = setting(min_length=1)
    """Each source with the list to append its distinct values to. Its own name, or null, changes it in place."""

    def process_document(self, doc: Document) -> None:
        for source, target in self.field_mapping.items():
            if source not in doc:
                continue
            if target is not None and target != source:
                doc.merge_field(target, _distinct(doc.get_list(source)))
            elif isinstance(doc[source], list):
                doc[source] = _distinct(doc[source])


def _distinct(values: list[Any]) -> list[Any]:
    firsts: dict[object, Any] = {}
    for value in values:
        firsts.setdefault(_identity(value), value)
    return list(firsts.values())


def _identity(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return type(value), value
