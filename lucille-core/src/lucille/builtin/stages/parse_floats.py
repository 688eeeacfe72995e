import json
import re

from lucille import Document, FieldName, Stage, StageError
from lucille.java import to_float32, trim

_NUMBER = re.compile(r"[+-]?(?:(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|Infinity)|NaN")
# A bare NaN is not JSON. Read as bytes, it is refused like any other value that is no number.
_DECODER = json.JSONDecoder(parse_int=float, parse_constant=str.encode)


class ParseFloats(Stage):
    """Parses a JSON array held in a string, such as `"[0.25, -1.5]"`, into a list of 32-bit floats.

    An array that is malformed, or that text follows, fails its document. Anything else is left as it is, and counted.

    Example:
        { class: ParseFloats, field: embedding }
    """

    stateless = True

    field: str
    """Field whose first value is parsed."""
    dest: FieldName | None = None
    """Field to set. The default is `field`."""

    def process_document(self, doc: Document) -> None:
        if (text := doc.get_string(self.field)) is None:
            return
        try:
            numbers = _parse(text)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and text.lstrip().startswith("["):
                raise StageError(f'"{self.field}" is not valid JSON: {error}') from None
            self.context.log.warning('%s: "%s" is not a JSON array of numbers and stays as it is', doc.id, self.field)
            self.context.count("unparsed arrays")
            return
        dest = self.dest or self.field
        if dest == self.field and len(doc.get_list(dest)) > 1:
            raise StageError(f'"{dest}" has several values, of which only the first would stay; set "dest"')
        doc.remove_field(dest)
        if numbers:
            doc[dest] = numbers

    def fingerprint(self) -> str:
        return "whole arrays only"


def _parse(text: str) -> list[float | None]:
    elements = _DECODER.decode(text)
    if not isinstance(elements, list):
        raise ValueError("not an array")
    return [_to_number(element) for element in elements]


def _to_number(element: object) -> float | None:
    if isinstance(element, float):
        return to_float32(element)
    if element is None or (isinstance(element, str) and not trim(element)):
        return None
    if isinstance(element, str) and _NUMBER.fullmatch(trim(element)):
        return to_float32(float(trim(element)))
    raise ValueError("not a number")
