"""The ExcelFileHandler."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from pathlib import PureWindowsPath
from typing import Any, BinaryIO, ClassVar
from urllib.parse import unquote

from lucille import ConfigError, Document, FieldName, LucilleError, Rejected, setting
from lucille.java import time_zone
from lucille.tables import TableHandler
from lucille_excel.workbook import Sheet, UnreadableWorkbook, read_sheets

_PLAIN = frozenset({str, int, float, bool, type(None)})
_NO_RESULT = (
    "its formula was saved without a result. Open and save the workbook in a spreadsheet program, "
    "or set skipUncalculated: true to leave such cells out"
)


class ExcelFileHandler(TableHandler):
    """Reads an `.xlsx`, `.xls` or `.ods` workbook as one document for each row of each sheet.

    Each sheet's header names its fields, by the rules for CSV. Numbers, booleans and dates keep their types, a formula
    gives its saved result, and an empty cell gives no field. Without an id column, row 2 of the sheet `Stock` in
    `shop.xlsx` has the id `shop.xlsx-Stock-2`. A sheet whose header is unclear, or lacks the id column, fails alone.

    Example:
        xlsx { class: ExcelFileHandler, sheets: [Stock], idField: sku }
    """

    whole_file_sizes: ClassVar[range] = range(2**20)

    sheets: list[str] = []
    """The sheets to read. Empty means all, hidden ones too."""
    sheet_field: FieldName = "sheet"
    """Field for the sheet's name."""
    row_number_field: FieldName = "rowNumber"
    """Field for the row's number, as the spreadsheet shows it."""
    time_zone_id: str = "UTC"
    """The zone that the dates and times are in, such as `Europe/Paris`. A workbook names none."""
    skip_uncalculated: bool = False
    """Leaves out a cell whose formula has no saved result, as in an `.xlsx` that a script wrote. Else its row fails."""
    max_memory_mb: int = setting(2048, ge=100, tuning=True, repr=False)
    """The memory that parsing one workbook may take. One that needs more fails."""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            self._zone = time_zone(self.time_zone_id)
        except ValueError as error:
            raise ConfigError(str(error), at="timeZoneId") from None

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        if _is_lock_file(source):
            self.context.count("lock files of open workbooks")
            return
        with closing(read_sheets(stream, self.sheets, self.max_memory_mb)) as sheets:
            for sheet in sheets:
                try:
                    yield from self._read_sheet(sheet, source)
                except UnreadableWorkbook:
                    raise
                except LucilleError as error:
                    advice = 'To leave the sheet out, name the others in "sheets"'
                    yield Rejected(f"{source}[{sheet.name}]", f"{source}[{sheet.name}]: {error}. {advice}")

    def _read_sheet(self, sheet: Sheet, source: str) -> Iterator[Document | Rejected]:
        rows = ((number, self._convert_row(cells)) for number, cells in sheet.rows)
        uncalculated = {} if self.skip_uncalculated else sheet.uncalculated
        for record in self.read_table(
            rows, source, number_field=self.row_number_field, part=sheet.name, constants={self.sheet_field: sheet.name}
        ):
            if isinstance(record, Document) and (cell := uncalculated.get(record[self.row_number_field])):
                yield Rejected(record.id, f"{source}[{sheet.name}], cell {cell}: {_NO_RESULT}", repr(record.fields))
            else:
                yield record

    def _convert_row(self, cells: list[Any]) -> list[Any]:
        return [cell if type(cell) in _PLAIN else self._convert_time(cell) for cell in cells]

    def _convert_time(self, cell: date | time | timedelta) -> datetime | str | float:
        if isinstance(cell, timedelta):
            return cell.total_seconds()
        if isinstance(cell, time):
            return cell.isoformat()
        # A workbook does not tell a date from midnight, so both are instants, and a column has one type.
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        return moment.replace(tzinfo=self._zone).astimezone(UTC)


def _is_lock_file(source: str) -> bool:
    """Whether this is the `~$name.xlsx` that Excel keeps beside an open workbook. It holds only the user's name."""
    return PureWindowsPath(unquote(source)).name.startswith("~$")
