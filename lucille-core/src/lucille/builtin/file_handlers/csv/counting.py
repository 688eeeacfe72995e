"""Counts the lines and rows of CSV text without parsing its cells, so that a split knows the numbers of its rows."""

import re
from operator import itemgetter

from lucille.builtin.file_handlers.blocks import count_lines, with_line_feeds
from lucille.builtin.file_handlers.csv.dialect import Dialect
from lucille.builtin.file_handlers.cutting import LineCounter

_first_byte, _last_byte = itemgetter(slice(1)), itemgetter(slice(-1, None))


class RowCounter(LineCounter):
    """Counts rows as the parser will, whose quoted cells may span lines."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__()
        self._has_quotes = dialect.quotes
        self.separator = separator = dialect.separator.encode()
        self._beside_a_cell = {b"", b"\n", b"\r", separator}

    @staticmethod
    def can_count(dialect: Dialect) -> bool:
        return dialect.separator.isascii() and not (dialect.escapes or dialect.spaced)

    def add(self, lines: bytes) -> None:
        count = count_lines(lines)
        self.lines += count
        self.records += count - (self._line_ends_in_cells(lines) if self._has_quotes else 0)

    def _line_ends_in_cells(self, lines: bytes) -> int:
        if self.is_in_record:
            lines = b'"' + lines
        parts = lines.split(b'"')
        outside, is_open = parts[::2], len(parts) % 2 == 0
        count = count_lines(b'"'.join(parts[1::2]))
        # If each quote opens or closes a cell, or is one of a pair in it, every second part is in a cell.
        if self._beside_a_cell.issuperset(map(_last_byte, outside if is_open else outside[:-1])) and (
            not count or self._beside_a_cell.issuperset(map(_first_byte, outside[1:]))
        ):
            self.is_in_record = is_open
            return count
        return self._follow_the_parser(with_line_feeds(lines))

    def _follow_the_parser(self, lines: bytes) -> int:
        """Counts the line ends inside quoted cells, reading quotes just as the parser does.

        To the parser, a quote within a cell without quotes is text, and text after a closing quote ends the row.
        """
        ends = re.escape(self.separator) + rb"\n"
        cells = re.findall(rb'"(?<![^' + ends + rb']")((?:[^"]++|"")*+)("?)(?:[^' + ends + rb"][^\n]*+)?", lines)
        self.is_in_record = bool(cells) and not cells[-1][1]
        return sum(count_lines(text) for text, _ in cells)
