"""Counts the lines and rows of CSV text without parsing its cells, so that a split knows the numbers of its rows."""

import re
from operator import itemgetter

from lucille.builtin.file_handlers.blocks import count_line_feeds, with_line_feeds
from lucille.builtin.file_handlers.csv.dialect import Dialect

_first_byte, _last_byte = itemgetter(slice(1)), itemgetter(slice(-1, None))


class RowCounter:
    """Goes through text that starts where a row does."""

    def __init__(self, dialect: Dialect) -> None:
        self.lines = self.rows = 0
        self.is_in_quotes = False
        """Whether the text so far ends within a cell."""
        self._has_quotes = dialect.quotes
        self._separator = separator = dialect.separator.encode()
        self._beside_a_cell = {b"", b"\n", separator}

    @staticmethod
    def can_count(dialect: Dialect) -> bool:
        return dialect.separator.isascii() and not (dialect.escapes or dialect.spaced)

    def add(self, lines: bytes) -> None:
        """Takes more whole lines."""
        lines = with_line_feeds(lines)
        count = count_line_feeds(lines)
        self.lines += count
        self.rows += count - (self._line_feeds_in_cells(lines) if self._has_quotes else 0)

    def _line_feeds_in_cells(self, lines: bytes) -> int:
        if self.is_in_quotes:
            lines = b'"' + lines
        parts = lines.split(b'"')
        outside, inside = parts[::2], b"".join(parts[1::2])
        before_cells = outside if len(parts) % 2 == 0 else outside[:-1]
        # If each quote opens or closes a cell, or is one of a pair in it, every second part is in a cell.
        if self._beside_a_cell.issuperset(map(_last_byte, before_cells)) and (
            b"\n" not in inside or self._beside_a_cell.issuperset(map(_first_byte, outside[1:]))
        ):
            self.is_in_quotes = len(parts) % 2 == 0
            return count_line_feeds(inside)
        return self._follow_the_parser(lines)

    def _follow_the_parser(self, lines: bytes) -> int:
        """To the parser, a quote within a cell without quotes is text, and text after a closing quote ends the row."""
        ends = re.escape(self._separator) + rb"\n"
        cells = re.findall(rb'"(?<![^' + ends + rb']")((?:[^"]++|"")*+)("?)(?:[^' + ends + rb"][^\n]*+)?", lines)
        self.is_in_quotes = bool(cells) and not cells[-1][1]
        return sum(count_line_feeds(text) for text, _ in cells)
