from lucille import RESERVED_FIELDS, Document, Stage


class RemoveEmptyFields(Stage):
    """Removes fields that hold nothing: null, `""`, `{}`, or a list with only such values.

    White space, `0` and `false` are values. A list with any value stays whole.

    Example:
        { class: RemoveEmptyFields }
    """

    stateless = True

    def process_document(self, doc: Document) -> None:
        for name in [name for name, value in doc.items() if _is_empty(value) and name not in RESERVED_FIELDS]:
            del doc[name]


def _is_empty(value: object) -> bool:
    if isinstance(value, str | bytes | dict):
        return not value
    return all(map(_is_empty, value)) if isinstance(value, list) else value is None
