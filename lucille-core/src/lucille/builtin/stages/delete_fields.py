from collections.abc import Iterator

from lucille import FieldName, Fields, FieldStage, setting


class DeleteFields(FieldStage):
    """Removes fields.

    Names are literal, with no wildcards or paths. Attached children keep their fields.

    Example:
        { class: DeleteFields, fields: [raw_html, file_content] }
    """

    stateless = True

    fields: list[FieldName] = setting(min_length=1)
    """Fields to remove, where present."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        names = self.fields
        for fields in batch:
            for name in names:
                fields.pop(name, None)
