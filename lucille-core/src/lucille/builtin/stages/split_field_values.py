from collections.abc import Iterator
from typing import Any

from lucille import Document, FieldName, Fields, FieldStage, copy_value
from lucille.builtin.stages.text_values import has_text
from lucille.java import TRIMMED, Pattern, as_text


class SplitFieldValues(FieldStage):
    r"""Splits each value of a field at a delimiter.

    The pieces are added to the output field, which is then a list. Empty pieces at the end of a value are left out.
    Objects stay as they are.

    Example:
        { class: SplitFieldValues, inputField: tags, outputField: tags, delimiter: "\\|", trimWhitespace: true }
    """

    stateless = True

    input_field: str
    """Field to split."""
    output_field: FieldName
    """Field to add the pieces to. If it is the input field, they take the place of its values."""
    delimiter: Pattern
    """A Java regex, so `|` and `.` need escaping."""
    trim_whitespace: bool
    """Strips white space from both ends of each piece."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        source, output, split, trims = self.input_field, self.output_field, self.delimiter.split, self.trim_whitespace
        for fields in batch:
            if type(value := fields.get(source)) is str:
                if trims:
                    pieces = []
                    for piece in split(value):
                        pieces.append(piece.strip(TRIMMED))
                else:
                    pieces = split(value)
            elif value is None:
                continue
            else:
                pieces = self._split_each(Document.wrap(fields).get_list(source))
            if output == source:
                del fields[output]
            if pieces:
                fields[output] = Document.wrap(fields).get_list(output) + pieces if output in fields else pieces

    def fingerprint(self) -> str:
        return "keeps objects"

    def _split_each(self, values: list[Any]) -> list[Any]:
        pieces: list[Any] = []
        for value in values:
            if has_text(value):
                texts = self.delimiter.split(as_text(value))
                pieces += [text.strip(TRIMMED) for text in texts] if self.trim_whitespace else texts
            elif value is not None:
                pieces.append(copy_value(value))
        return pieces
