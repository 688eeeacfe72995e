from collections.abc import Iterator

from lucille import Document, FieldName, Fields, FieldStage, UpdateMode, setting
from lucille.builtin.stages.text_values import convert_values
from lucille.java import TRIMMED, trim


class TrimWhitespace(FieldStage):
    """Strips white space from both ends of each value.

    Spaces, tabs, line ends and control characters go; a no-break space stays. Numbers and booleans become text.

    Example:
        { class: TrimWhitespace, fields: [title, tags] }
    """

    stateless = True

    fields: list[FieldName] = setting(min_length=1)
    """Fields to trim in place."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        names = self.fields
        for fields in batch:
            for name in names:
                if type(value := fields.get(name)) is str:
                    fields[name] = value.strip(TRIMMED)
                elif value is not None:
                    doc = Document.wrap(fields)
                    doc.update(name, UpdateMode.OVERWRITE, *convert_values(doc.get_list(name), trim))
