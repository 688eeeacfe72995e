from collections.abc import Iterator

from lucille import FieldName, Fields, FieldStage


class Length(FieldStage):
    """Counts the values of a field, not its characters.

    An absent field counts 0, a list its elements, and anything else 1.

    Example:
        { class: Length, fieldMapping { tags: tag_count } }
    """

    stateless = True

    field_mapping: dict[str, FieldName]
    """Each source with the field to set."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        pairs = tuple(self.field_mapping.items())
        for fields in batch:
            for source, dest in pairs:
                value = fields.get(source)
                fields[dest] = len(value) if isinstance(value, list) else int(source in fields)
