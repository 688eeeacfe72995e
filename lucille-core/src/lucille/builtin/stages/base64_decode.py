import base64
import re

from lucille import Document, FieldName, Stage, UpdateMode
from lucille.builtin.stages.text_values import convert_values

_OUTSIDE_ALPHABETS = re.compile(r"[^A-Za-z0-9+/_-]+")
_DATA_URI_START = re.compile(r"\Adata:[^,]*;base64,")


class Base64Decode(Stage):
    """Decodes base64 text to bytes.

    It reads the standard and the URL-safe alphabet, with or without padding, and passes over any other character.
    Of a `data:` URI, it reads the data.

    Example:
        { class: Base64Decode, inputField: attachment, outputField: file_content }
    """

    stateless = True

    input_field: str
    """Field whose first value is decoded. If it is `outputField` too, every value is."""
    output_field: FieldName
    """Field to set."""

    def process_document(self, doc: Document) -> None:
        values = doc.get_list(self.input_field)
        if self.input_field != self.output_field:
            del values[1:]
        doc.update(self.output_field, UpdateMode.OVERWRITE, *convert_values(values, _decode))

    def fingerprint(self) -> str:
        return "reads past padding"


def _decode(text: str) -> bytes:
    """Decodes base64 text.

    Padding ends a part, and more parts may follow, as where each line was encoded on its own.
    """
    return b"".join(map(_decode_part, _DATA_URI_START.sub("", text).split("=")))


def _decode_part(text: str) -> bytes:
    digits = _OUTSIDE_ALPHABETS.sub("", text)
    if len(digits) % 4 == 1:  # Six bits make no byte.
        digits = digits[:-1]
    return base64.urlsafe_b64decode(digits + "=" * (-len(digits) % 4))
