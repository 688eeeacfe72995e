"""The program that parses a workbook: it reads the file from its input, and writes pickled messages to its output.

It has a process of its own because calamine holds a sheet as a full rectangle, and aborts when memory runs out. One
stray cell in a far corner must cost one file, and not the run. It imports nothing of Lucille, and so starts quickly.

The messages are the names of the worksheets and then, for each wanted one, its name, its formulas that have no
result, lists of rows and None.
"""

import json
import pickle
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum

from lucille_excel.formulas import uncalculated_cells

_ROWS_AT_ONCE = 500
_LARGEST_EXACT_INTEGER = 2**53


def main(wanted: list[str]) -> None:
    try:
        workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        _send(names)
        for name in wanted or names:
            _send(name)
            rows = _rows(workbook.get_sheet_by_name(name))
            _send(uncalculated_cells(sys.stdin.buffer, name))
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                _send(batch)
            _send(None)
    except PasswordError:
        sys.exit("it has a password. Save a copy without one")
    except CalamineError as error:
        if "limit exceeded" in str(error):
            sys.exit(f"a sheet is too large: {error}. Look for a stray cell far from the table")
        sys.exit(f"it is damaged, or no .xlsx, .xls or .ods workbook ({' '.join(str(error).split())})")


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    """Each row with its number. An empty cell is None, and a column of whole numbers holds integers."""
    if sheet.start is None:
        return
    fractional = {
        column for cells in sheet.iter_rows() for column, cell in enumerate(cells) if not _is_whole_or_no_number(cell)
    }
    merged_down = {top_left: bottom for top_left, (bottom, _) in sheet.merged_cell_ranges or () if bottom > top_left[0]}
    carried: dict[int, tuple[int, Any]] = {}
    for row, written in enumerate(sheet.iter_rows()):
        cells = [_convert(cell, float if column in fractional else int) for column, cell in enumerate(written)]
        # Only the top cell of a merged range holds its value, which is meant for each of its rows.
        for column in range(len(cells) if merged_down else 0):
            if bottom := merged_down.get((row, column + sheet.start[1])):
                carried[column] = (bottom, cells[column])
            elif column in carried and row <= carried[column][0]:
                cells[column] = carried[column][1]
        yield row + 1, cells


def _is_whole_or_no_number(cell: object) -> bool:
    return type(cell) is not float or (cell.is_integer() and abs(cell) <= _LARGEST_EXACT_INTEGER)


def _convert(cell: Any, number_type: type) -> Any:
    if type(cell) in (int, float):
        return number_type(cell)
    return None if cell == "" else cell


def _send(message: object) -> None:
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
