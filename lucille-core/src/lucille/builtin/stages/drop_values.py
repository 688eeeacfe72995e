from lucille import Document, FieldName, Stage, setting
from lucille.builtin.stages.text_values import convert_values


class DropValues(Stage):
    """Removes given values from fields.

    Values are compared whole and exactly, as text. What remains is a list of strings. An emptied field goes.

    Example:
        { class: DropValues, source: [tags, color], values: ["n/a", unknown] }
    """

    stateless = True

    source: list[FieldName] = setting(min_length=1)
    """Fields to clean in place."""
    values: list[str]
    """Values to remove."""

    def __post_init__(self) -> None:
        self._unwanted = frozenset(self.values)

    def process_document(self, doc: Document) -> None:
        for name in self.source:
            values = convert_values(doc.get_list(name))
            doc.remove_field(name)
            if kept := [value for value in values if not (isinstance(value, str) and value in self._unwanted)]:
                doc[name] = kept
