from typing import Any

from lucille import Document, FieldName, Stage, UpdateMode, copy_value


class SetStaticValues(Stage):
    """Writes constants.

    Each value keeps its type. A list is written as several values.

    Example:
        { class: SetStaticValues, staticValues { source: wiki, boost: 1.5, acl: [staff, admin] } }
    """

    stateless = True

    static_values: dict[FieldName, Any]
    """Each field with its value."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where a field is already there."""
    skip_document: bool = False
    """Whether the document then goes straight to the indexer, past the later stages."""

    def __post_init__(self) -> None:
        self._values = {name: _whole_as_integer(value) for name, value in self.static_values.items()}
        self._can_share = self.update_mode is UpdateMode.OVERWRITE and not any(
            isinstance(value, list | dict) for value in self._values.values()
        )

    def process_document(self, doc: Document) -> None:
        if self._can_share:
            doc.fields |= self._values
        else:
            for name, value in copy_value(self._values).items():
                doc.update(name, self.update_mode, *(value if isinstance(value, list) else [value]))
        if self.skip_document:
            doc.skip()


def _whole_as_integer(value: Any) -> Any:
    """A whole float as an integer, as to HOCON `2.0` is the integer 2, as far as 64 bits reach."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
