"""Makes one pass through the rows of a CSV file."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import overload

from lucille import Document, LucilleError, Rejected, Split
from lucille.builtin.file_handlers.csv.dialect import QUOTE_ADVICE, STRAY_QUOTE, CSVError
from lucille.builtin.file_handlers.csv.layout import Layout
from lucille.builtin.file_handlers.text import LongLine, too_long
from lucille.tables import RowMapper

Splits = Callable[[], Iterator[Split]]

MAX_CELLS = 1_000_000
_QUOTED = re.compile(r'"[^"]*+"')


class _PastLimit(Exception):
    """Stops the parser at a line that is too large for it."""

    def __init__(self, line: LongLine) -> None:
        self.line = line


class Table:
    """The rows of one file, whose text comes in blocks that end where a line does."""

    def __init__(
        self, blocks: Iterator[str | LongLine], layout: Layout, lines_before: int = 0, rows_before: int = 0
    ) -> None:
        self.row = rows_before
        """The number of the last row that was read."""
        self.last_row: list[str] = []
        """The cells of the last row that fitted the header, unless a split has come since."""
        self._dialect = layout.dialect
        self._blocks = _limit_cells(blocks, layout.dialect.separator)
        self._block: list[str] = []
        """The lines of the block that the parser is in."""
        self._lines_given = lines_before
        self._lines_passed = lines_before
        """How many lines the parser has not seen, as they are in splits or were skipped."""
        self._lines = chain.from_iterable(self._lines_by_block())
        self._reader = self._dialect.reader(self._lines)
        for _ in range(layout.lines_above):
            if self._skip_line() is None:
                break

    @property
    def line(self) -> int:
        """The number of the last line that was read."""
        return self._lines_passed + self._reader.line_num

    def header(self) -> list[str] | None:
        first = self.line + 1
        try:
            return next((cells for cells in self._reader if "".join(cells).strip()), None)
        except CSVError as error:
            raise LucilleError(f"the header, on line {first}, has a stray quote") from error
        except _PastLimit as error:
            raise LucilleError(f"the header, on line {first}, cannot be read: {error.line.problem}") from None

    @overload
    def rows(self, mapper: RowMapper) -> Iterator[Document | Rejected]: ...

    @overload
    def rows(self, mapper: RowMapper, splits: Splits) -> Iterator[Document | Rejected | Split]: ...

    def rows(self, mapper: RowMapper, splits: Splits | None = None) -> Iterator[Document | Rejected | Split]:
        """Yields a document or a rejection for each row.

        Wherever a row ends with its block, `splits` may take the blocks that follow.
        """
        reader, to_fields, wrap, width = self._reader, mapper.text_fields, Document.wrap, mapper.width
        lines_read = reader.line_num

        def own_lines() -> range:
            return range(self._lines_passed + lines_read + 1, self.line + 1)

        while True:
            try:
                for cells in reader:
                    self.row = number = self.row + 1
                    if len(cells) == width and (cells[0].strip() or "".join(cells).strip()):
                        self.last_row, fields = cells, to_fields(cells, number)
                        yield wrap(fields) if fields["id"] else mapper.without_id(cells, own_lines())
                    elif "".join(cells).strip():
                        yield mapper.misfit(cells, number, own_lines())
                    lines_read = reader.line_num
                    if splits and self._lines_passed + lines_read == self._lines_given:
                        yield from splits()
                return
            except (CSVError, _PastLimit) as error:
                first = own_lines().start
                problem = self._recover(error, first)
                self.row += 1
                content = self._current_line().removesuffix("\n") if problem == STRAY_QUOTE else None
                yield mapper.rejected(mapper.id([], self.row), problem, range(first, self.line + 1), content)
                lines_read = reader.line_num

    def pass_over(self, lines: int, rows: int) -> None:
        """Takes note of blocks that have gone into a split."""
        self._lines_passed += lines
        self._lines_given += lines
        self.row += rows
        self.last_row = []

    def _recover(self, error: Exception, first_line: int) -> str:
        """Moves to the end of a row that the parser gave up on, and says what is wrong with it."""
        if isinstance(error, _PastLimit):
            was_open = self.line >= first_line
            self._lines_passed += 1
            problem, is_open = error.line.problem, was_open != (error.line.quotes % 2 == 1)
        elif "field limit" in str(error):
            problem, is_open = too_long(), self._current_line().count('"') % 2 == 0
        elif "end of data" in str(error):
            problem, is_open = "", True
        else:
            return STRAY_QUOTE
        while is_open and self._dialect.quotes:
            if (quotes := self._skip_line()) is None:
                raise LucilleError(f"a quote in the row on line {first_line} is never closed. {QUOTE_ADVICE}") from None
            is_open = quotes % 2 == 0
        return problem

    def _current_line(self) -> str:
        return self._block[self.line - self._lines_given - 1]

    def _skip_line(self) -> int | None:
        """Passes over a line, and gives the number of its quotes. At the end of the file it gives None."""
        try:
            quotes = next(self._lines).count('"')
        except _PastLimit as error:
            quotes = error.line.quotes
        except StopIteration:
            return None
        self._lines_passed += 1
        return quotes

    def _lines_by_block(self) -> Iterator[Iterable[str]]:
        for block in self._blocks:
            if isinstance(block, LongLine):
                self._lines_given += 1
                yield map(_refuse, [block])
            else:
                self._block = io.StringIO(block).readlines()
                self._lines_given += len(self._block)
                yield self._block


def _limit_cells(blocks: Iterable[str | LongLine], separator: str) -> Iterator[str | LongLine]:
    """Takes out each line that has too many cells, since parsed they need twenty times the memory of their text."""
    for block in blocks:
        if isinstance(block, str) and len(block) > MAX_CELLS and block.count(separator) >= MAX_CELLS:
            line, _, rest = block.partition("\n")
            quoted = sum(line.count(separator, *cell.span()) for cell in _QUOTED.finditer(line))
            if line.count(separator) - quoted >= MAX_CELLS:
                yield LongLine(f"it has more than the limit of {MAX_CELLS:,} cells", line.count('"'))
                block = rest
        if block:
            yield block


def _refuse(line: LongLine) -> str:
    raise _PastLimit(line)
