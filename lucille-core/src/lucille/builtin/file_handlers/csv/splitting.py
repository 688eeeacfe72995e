"""Cuts a CSV file into splits, and parses a split in a lane."""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter

from lucille import Context, Document, Fields, Rejected, Split
from lucille.builtin.file_handlers import blocks as sizes
from lucille.builtin.file_handlers.blocks import Block, ByteRange, locate, text_at
from lucille.builtin.file_handlers.csv.counting import RowCounter
from lucille.builtin.file_handlers.csv.dialect import CSVError, Dialect
from lucille.builtin.file_handlers.csv.layout import Layout
from lucille.builtin.file_handlers.csv.reading import MAX_CELLS, Table
from lucille.builtin.file_handlers.text import LongLine
from lucille.tables import RowMapper


@dataclass(frozen=True, kw_only=True)
class Rows(Split):
    """Some whole rows of a CSV file."""

    location: ByteRange | bytes
    dialect: Dialect
    mapper: RowMapper
    lines_before: int
    rows_before: int

    def read(self, context: Context) -> Iterable[Document | Fields | Rejected]:
        text = text_at(self.location, self.mapper.place)
        return self._read_if_clean(text) or self.table(text).rows(self.mapper)

    def table(self, text: str) -> Table:
        return Table(iter([text]), Layout(self.dialect, 0), self.lines_before, self.rows_before)

    def _read_if_clean(self, text: str) -> list[Fields] | None:
        """The quick way, where each row fits the header and has an id."""
        lines = text.split("\n")[:-1]
        try:
            rows = list(self.dialect.reader(lines))
            if len(rows) != len(lines):  # A cell that spans lines has lost its line ends.
                rows = list(self.dialect.reader(io.StringIO(text)))
        except CSVError:
            return None
        if set(map(len, rows)) != {self.mapper.width}:
            return None
        if not all(map(str.strip, map(itemgetter(0), rows))) and not all(map(str.strip, map("".join, rows))):
            return None
        return self.mapper.text_rows(rows, self.rows_before + 1)


class Splitter:
    """Stands between a file's blocks and its table, and takes out as splits those that the table need not parse."""

    def __init__(self, blocks: Iterator[Block | LongLine], path: str | None) -> None:
        self._blocks = blocks
        self._path = path
        self._given_back: deque[Block | LongLine | Exception] = deque()
        self._unsplittable = 0
        """How many blocks go to the table before another split is tried."""
        self._last: tuple[Rows, list[Block]] | None = None

    def peek(self, count: int) -> list[str | LongLine]:
        """The first blocks, as text. Call it before all else."""
        first = [block for _, block in zip(range(count), self._blocks, strict=False)]
        self._given_back += first
        return list(map(_as_text, first))

    def texts(self) -> Iterator[str | LongLine]:
        """The blocks for the table."""
        while (block := self._next()) is not None:
            if isinstance(block, Exception):
                raise block
            self._unsplittable = max(0, self._unsplittable - 1)
            yield _as_text(block)

    def rows(self, table: Table, dialect: Dialect, mapper: RowMapper) -> Iterator[Document | Rejected | Split]:
        def splits() -> Iterator[Split]:
            while not self._unsplittable and (blocks := self._gather(counter := RowCounter(dialect))):
                split = Rows(
                    name=f"{mapper.place}:{table.line + 1}",
                    size=sum(len(block.data) for block in blocks),
                    location=locate(blocks, self._path),
                    dialect=dialect,
                    mapper=mapper,
                    lines_before=table.line,
                    rows_before=table.row,
                )
                table.pass_over(counter.lines, counter.rows)
                self._last = split, blocks
                yield split

        return table.rows(mapper, splits)

    def last_row(self) -> list[str]:
        """The cells of the last row of the last split that is not empty."""
        if self._last is None:
            return []
        split, blocks = self._last
        table = split.table("".join(block.text() for block in blocks))
        deque(table.rows(split.mapper), maxlen=0)
        return table.last_row

    def _gather(self, counter: RowCounter) -> list[Block]:
        """The next blocks, up to the end of a row. If none ends in time, they are all left to the table."""
        blocks: list[Block] = []
        size = 0
        while (block := self._next()) is not None:
            # A line that may be past a limit, or has no line end, needs the table's care.
            if not (isinstance(block, Block) and len(block.data) < MAX_CELLS and block.data.endswith(b"\n")):
                self._given_back.appendleft(block)
                break
            blocks.append(block)
            counter.add(block.data)
            size += len(block.data)
            is_full = counter.rows >= sizes.SPLIT_RECORDS or size >= sizes.SPLIT_BYTES
            if (is_full and not counter.is_in_quotes) or size >= 4 * sizes.SPLIT_BYTES:
                break
        if counter.is_in_quotes:
            self._given_back.extendleft(reversed(blocks))
            self._unsplittable = len(blocks)
            return []
        return blocks

    def _next(self) -> Block | LongLine | Exception | None:
        """An error is a value here, so that the rows before it are still published."""
        if self._given_back:
            return self._given_back.popleft()
        try:
            return next(self._blocks, None)
        except Exception as error:
            return error


def _as_text(block: Block | LongLine) -> str | LongLine:
    return block.text() if isinstance(block, Block) else block
