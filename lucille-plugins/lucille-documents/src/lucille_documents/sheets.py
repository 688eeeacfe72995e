"""Finds the tables on a sheet, so that each begins with its real header."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from lucille_documents import markdown

Row = dict[int, str]
"""The cells that have text, by their column."""

_MAX_TITLE_ROWS = 4
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*")


def blocks(grid: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yields a table for each one on the sheet, and a paragraph for each title or note that stands apart."""
    rows = [{column: cell for column, cell in enumerate(row) if cell.strip()} for row in grid]
    for band in _stacked(rows):
        for area in _side_by_side(band):
            yield from _titles_and_table(area)


def _stacked(rows: list[Row]) -> Iterator[list[Row]]:
    """Splits the sheet at empty rows, unless the rows after them go on with the same table."""
    band: list[Row] = []
    columns: set[int] = set()
    for is_filled, group in itertools.groupby(rows, key=bool):
        if not is_filled:
            continue
        run = list(group)
        if band and not _goes_on(band[-1], columns, run[0]):
            yield band
            band, columns = [], set()
        band += run
        columns.update(*run)
    if band:
        yield band


def _goes_on(last: Row, columns: set[int], first: Row) -> bool:
    if not first.keys() <= columns or len(first) == 1 < len(columns):
        return False
    # Words where the rows above have numbers are a new header.
    return _has_number(first) or not _has_number(last)


def _has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row.values()))


def _side_by_side(band: list[Row]) -> list[list[Row]]:
    """Splits at empty columns, where the parts are tables of different heights. Otherwise those are only spacers."""
    columns = sorted(set().union(*band))
    runs = [[column for _, column in run] for _, run in itertools.groupby(enumerate(columns), lambda at: at[1] - at[0])]
    if len(runs) == 1 or any(len(run) == 1 for run in runs):
        return [band]
    areas = [[part for row in band if (part := {at: row[at] for at in run if at in row})] for run in runs]
    return areas if len(set(map(len, areas))) == len(areas) else [band]


def _titles_and_table(area: list[Row]) -> Iterator[str]:
    width = max(map(len, area))
    header = next(number for number in range(len(area)) if _is_header(area, number, width))
    if width == 1 and len(area) <= _MAX_TITLE_ROWS:
        header = len(area)
    for row in area[:header]:
        yield markdown.paragraph(" ".join(row.values()))
    columns = sorted(set().union(*area[header:]))
    markdown.check_cell_count(len(columns) * len(area))
    yield markdown.table([[row.get(column, "") for column in columns] for row in area[header:]])


def _is_header(area: list[Row], number: int, width: int) -> bool:
    if _has_empty_corner(area, number):
        return True
    return 2 * len(area[number]) > width and not _is_note_above_header(area, number, width)


def _is_note_above_header(area: list[Row], number: int, width: int) -> bool:
    """Whether it is a row such as "Date: | 2024-03-01", soon below which a row of words heads every column."""
    row, below = area[number], area[number + 1 : number + 2 + _MAX_TITLE_ROWS]
    at = next((at for at, each in enumerate(below[:-1]) if len(each) == width), None)
    if len(row) == width or at is None or _has_number(below[at]):
        return False
    is_label = next(iter(row.values())).rstrip().endswith(":")
    return is_label or _has_number(row) or (_has_number(below[at + 1]) and not any(map(_has_number, below[:at])))


def _has_empty_corner(area: list[Row], number: int) -> bool:
    """Whether the row heads every column of the next but the first, which holds the rows' names."""
    return number + 1 < len(area) and list(area[number]) == list(area[number + 1])[1:]
