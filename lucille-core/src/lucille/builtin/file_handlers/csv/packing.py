"""Leaves the parsing of CSV rows to the lanes. The connector only finds where each row ends, and its id."""

import re
from dataclasses import dataclass

from lucille import Fields, Packed, Rejected
from lucille.builtin.file_handlers.csv.dialect import STRAY_QUOTE, CSVError, Dialect
from lucille.tables import RowMapper


@dataclass(frozen=True)
class RowUnpacker:
    """Parses packed rows in a lane. Each record is a line, with its row's number as one more cell."""

    dialect: Dialect
    mapper: RowMapper
    lines_ahead: int
    """A row's line is its number plus this."""

    def __call__(self, records: list[str]) -> list[Fields | Rejected]:
        try:
            rows = list(self.dialect.reader(records))
            if set(map(len, rows)) == {self.mapper.width + 1}:
                return list(self.mapper.numbered_rows(rows))
        except CSVError:
            pass
        return list(map(self._unpack_one, records))

    def _unpack_one(self, record: str) -> Fields | Rejected:
        line, _, written_number = record.rpartition(self.dialect.separator)
        mapper, number = self.mapper, int(written_number)
        lines = range(number + self.lines_ahead, number + self.lines_ahead + 1)
        try:
            *cells, _ = next(self.dialect.reader([record]))
        except CSVError:
            return mapper.rejected(mapper.id([], number), STRAY_QUOTE, lines, line)
        if len(cells) != mapper.width:
            return mapper.misfit(cells, number, lines)
        return mapper.text_fields(cells, number)


class RowPacker:
    """Packs a block of text in which each line is surely one row, and has an id that needs no parser."""

    def __init__(self, dialect: Dialect, mapper: RowMapper) -> None:
        self._dialect = dialect
        self._mapper = mapper
        self._unpacker = RowUnpacker(dialect, mapper, 0)
        separator = re.escape(dialect.separator)
        plain, quoted = f'[^{separator}"\\n]', '[^"\\n]'
        skipped = f'(?:(?:"{quoted}*+"|{plain}*+){separator}){{{mapper.id_column or 0}}}'
        # Without an id column, the first cell only shows that the row is not empty.
        cell = f'(?!\\s){plain}++|"(?!\\s){quoted}++"'
        self._find_ids = re.compile(f"\\n{skipped}({cell})(?=[{separator}\\n])").findall
        any_cell = f'(?:(?:"[^"]*+")++|{plain}*+)'
        self._is_well_formed = re.compile(f"{any_cell}(?:{separator}{any_cell})*+").fullmatch

    @staticmethod
    def can_pack(dialect: Dialect, mapper: RowMapper) -> bool:
        is_usual = dialect.quotes and not (dialect.escapes or dialect.spaced or dialect.separator.isdigit())
        return is_usual and mapper.has_plain_ids

    def pack(self, block: str, first_number: int, first_line: int) -> Packed | None:
        lines, separator = block.split("\n"), self._dialect.separator
        if lines.pop() or not lines or len(cells := self._find_ids(f"\n{block}")) != len(lines):
            return None
        # A line's last quote can leave a cell open only if it stands first, or after a separator or another quote.
        openers = ("", separator, '"')
        doubtful = [line for line in lines if (at := line.rfind('"')) >= 0 and line[at - 1 : at] in openers]
        if not all(map(self._is_well_formed, doubtful)):
            return None
        numbers, start = range(first_number, first_number + len(lines)), self._mapper.id_start
        if self._mapper.id_column is None:
            ids = [f"{start}{number}" for number in numbers]
        elif start or '"' in "".join(cells):
            ids = [start + cell.strip('"') for cell in cells]
        else:
            ids = cells
        if self._unpacker.lines_ahead != first_line - first_number:
            self._unpacker = RowUnpacker(self._dialect, self._mapper, first_line - first_number)
        return Packed(
            ids, [f"{line}{separator}{number}" for line, number in zip(lines, numbers, strict=True)], self._unpacker
        )
