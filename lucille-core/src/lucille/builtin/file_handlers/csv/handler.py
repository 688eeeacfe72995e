"""The CSV handler."""

import hashlib
import io
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, ClassVar, cast

from pydantic import field_validator

from lucille import ConfigError, Document, Encoding, FieldName, HeldFile, LucilleError, Packed, Rejected, Split, setting
from lucille.builtin.file_handlers.blocks import read_blocks, reads_as
from lucille.builtin.file_handlers.csv.counting import RowCounter
from lucille.builtin.file_handlers.csv.dialect import Dialect
from lucille.builtin.file_handlers.csv.layout import SEPARATORS, find_layout
from lucille.builtin.file_handlers.csv.reading import Table
from lucille.builtin.file_handlers.csv.splitting import Splitter
from lucille.builtin.file_handlers.cutting import Cutter
from lucille.builtin.file_handlers.text import LongLine, read_pieces
from lucille.tables import TableHandler, TableOptions

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE_CHARS = 2**20


class CSVOptions(TableOptions):
    """The settings that the CSV handler and the CSV connector share."""

    line_number_field: FieldName = "csvLineNumber"
    """Field for the row's number. The first row after the header is 1."""
    separator_char: str | None = setting(None, min_length=1)
    """The character between cells. Left out, a comma, semicolon, tab or `|` is found for each file."""
    use_tabs: bool = False
    """Makes the separator a tab, whatever `separatorChar` says."""
    interpret_quotes: bool = True
    """False makes `"` an ordinary character."""
    ignore_escape_char: bool = True
    """False makes a backslash take the next character literally."""
    encoding: Encoding = "utf-8"
    """The text encoding of files that have no byte-order mark."""

    @field_validator("separator_char")
    @classmethod
    def _check_separator(cls, separator: str | None) -> str | None:
        if separator and separator[0] in "\r\n":
            raise ValueError("cannot be a line end")
        return separator


class CSVFileHandler(TableHandler, CSVOptions):
    """Reads a CSV file as one document for each row.

    The header names the fields, and every value is a string. Columns of one name give a list. A column without a name
    is `column_<position>`, and one called `id` is `column_id` unless it is the `idField`. Empty rows are passed over.
    A row with too many or too few cells, or with a stray quote, fails alone.

    Example:
        csv { idField: sku, ignoredTerms: ["", "N/A"] }
    """

    whole_file_sizes: ClassVar[range] = range(2**14, 2**19)

    def __post_init__(self) -> None:
        super().__post_init__()
        separators = "\t" if self.use_tabs else self.separator_char[0] if self.separator_char else SEPARATORS
        self._dialects = [Dialect(each, self.interpret_quotes, not self.ignore_escape_char) for each in separators]
        if separators == '"' and self.interpret_quotes:
            raise ConfigError("cannot be a quote, unless interpretQuotes is false", at="separatorChar")
        if separators == "\\" and not self.ignore_escape_char:
            raise ConfigError("cannot be a backslash, unless ignoreEscapeChar is true", at="separatorChar")

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        return cast("Iterator[Document | Rejected]", self._read(stream, source, splits=False))

    def read_splits(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected | Packed | Split]:
        if not reads_as(self, CSVFileHandler):
            return super().read_splits(stream, source)
        self.claim_ids(source)
        return self._read(stream, source, splits=True)

    def _read(self, stream: BinaryIO, source: str, *, splits: bool) -> Iterator[Document | Rejected | Split]:
        file = HeldFile.of(stream) if splits else None
        cutter = Cutter(read_blocks(_refuse_workbook(read_pieces(stream)), self.encoding), stream, file)
        layout = find_layout(_sample_lines(cutter.peek(2)), self._dialects, self.header_line, self.has_id_columns)
        table = Table(cutter.texts(), layout)
        if (header := table.header()) is None:
            if self.header_line and table.line:
                raise LucilleError(f"it has no header, as headerLine is {self.header_line} and nothing follows there")
            return
        if layout.has_title:
            self.report_title(source, layout.lines_above + 1)
        mapper = self.row_mapper(header, table.line, source, self.line_number_field)
        if not (splits and RowCounter.can_count(layout.dialect)):
            yield from table.rows(mapper)
            self.report_totals(source, table.last_row)
            return
        settings = hashlib.sha256(repr([self.fingerprint(), source, header, layout.dialect]).encode()).hexdigest()[:24]
        splitter = Splitter(cutter, table, layout.dialect, mapper, settings, self.context)
        yield from table.rows(mapper, splitter.splits)
        self.report_totals(source, table.last_row or splitter.last_row())


def _refuse_workbook(pieces: Iterator[bytes]) -> Iterator[bytes]:
    first = next(pieces, b"")
    if first.startswith(_WORKBOOK_SIGNATURES):
        raise LucilleError(
            "it is a workbook or an archive, not CSV text. Read a workbook with FileConnector and ExcelFileHandler "
            "(`lucille install excel`), or save it as CSV"
        )
    return chain([first], pieces)


def _sample_lines(blocks: list[str | LongLine]) -> list[str]:
    """The lines that the layout is found in. They end early at one that is too long to parse several times."""
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, LongLine):
            break
        lines += io.StringIO(block[:_SAMPLE_CHARS])
        if len(block) > _SAMPLE_CHARS:
            break
    return lines
