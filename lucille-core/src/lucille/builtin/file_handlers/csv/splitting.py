"""Cuts a CSV file into splits, and parses a split in a lane."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter

from lucille import Context, Document, Fields, Rejected, SourceChanged, Split
from lucille.builtin.file_handlers.blocks import Block, decode_lines
from lucille.builtin.file_handlers.csv.counting import RowCounter
from lucille.builtin.file_handlers.csv.dialect import CSVError, Dialect
from lucille.builtin.file_handlers.csv.layout import Layout
from lucille.builtin.file_handlers.csv.reading import Table
from lucille.builtin.file_handlers.cutting import Cutter, Part
from lucille.tables import RowMapper

_ROWS_AT_A_TIME = 64
"""So few stay in the processor's cache until they are fields."""


@dataclass(frozen=True, kw_only=True)
class Rows(Split):
    """Some whole rows of a CSV file."""

    part: Part
    dialect: Dialect
    mapper: RowMapper
    lines_before: int
    rows_before: int

    def read(self, context: Context) -> Iterable[Document | Fields | Rejected]:
        data = self.part.read(self.mapper.place)
        return self._read_if_clean(data) or self.table(data).rows(self.mapper)

    def table(self, data: bytes) -> Table:
        return Table(iter([Block(data).text()]), Layout(self.dialect, 0), self.lines_before, self.rows_before)

    def _read_if_clean(self, data: bytes) -> list[Fields] | None:
        """A fast path: the fields of all rows, if each fits the header and has an id. Otherwise None."""
        spans_lines = self.part.records < self.part.lines
        reader = self.dialect.reader(io.StringIO(Block(data).text()) if spans_lines else decode_lines(data))
        made: list[Fields] = []
        try:
            while rows := list(islice(reader, _ROWS_AT_A_TIME)):
                first_number = self.rows_before + len(made) + 1
                if not (self._are_clean(rows) and (fields := self.mapper.text_rows(rows, first_number))):
                    return None
                made += fields
        except CSVError:
            return None
        return made

    def _are_clean(self, rows: list[list[str]]) -> bool:
        """Whether all rows fit the header, and none is empty."""
        if set(map(len, rows)) != {self.mapper.width}:
            return False
        return all(map(str.strip, map(itemgetter(0), rows))) or all(map(str.strip, map("".join, rows)))


class Splitter:
    """Makes splits of the blocks that a table need not parse. `settings` is a digest of what decides a row's fields."""

    def __init__(
        self, cutter: Cutter, table: Table, dialect: Dialect, mapper: RowMapper, settings: str, context: Context
    ) -> None:
        self._parts = partial(cutter.parts, partial(RowCounter, dialect), context)
        self._table = table
        self._dialect = dialect
        self._mapper = mapper
        self._settings = settings
        self._last: Rows | None = None

    def splits(self) -> Iterator[Split]:
        """Yields splits for as many of the next blocks as it can.

        Call it where the table is at the end of a row and of its block.
        """
        table = self._table
        for part in self._parts():
            self._last = Rows(
                name=f"{self._mapper.place}:{table.line + 1}",
                size=part.size,
                version=f"{self._settings} {table.row} {part.digest.hex()}",
                part=part,
                dialect=self._dialect,
                mapper=self._mapper,
                lines_before=table.line,
                rows_before=table.row,
            )
            table.pass_over(part.lines, part.records)
            yield self._last

    def last_row(self) -> list[str]:
        """The cells of the last split's last row that fits the header."""
        if self._last is None:
            return []
        try:
            table = self._last.table(self._last.part.read(self._mapper.place))
        except SourceChanged:
            return []
        deque(table.rows(self._mapper), maxlen=0)
        return table.last_row
