"""Finds a table's separator and header in the first lines of its file."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from lucille.builtin.file_handlers.csv.dialect import Dialect
from lucille.tables import SAMPLE_ROWS, AmbiguousHeader, SampleRow, find_header, refuse_record, sample_rows

SEPARATORS = ",;\t|"
_separator_hint = re.compile(r'"?sep=(.)"?\n').fullmatch


@dataclass(frozen=True)
class Layout:
    """Where a file's table starts, and how its cells are marked."""

    dialect: Dialect
    lines_above: int
    """How many lines come before the header."""
    has_title: bool = False
    """Whether any of those lines was taken for a title."""


def find_layout(
    lines: Sequence[str], dialects: Sequence[Dialect], header_line: int | None, has_ids: Callable[[list[str]], bool]
) -> Layout:
    """Finds the header, and the dialect under which most rows fit it, or the first dialect if none gives two columns.

    `has_ids` says whether a row holds the names of the id columns. Raises LucilleError if the header is unclear.
    """
    start = header_line - 1 if header_line else 0
    if lines and (hint := _separator_hint(lines[0])):  # This is Excel's way to name the separator.
        dialects = [dialect for dialect in dialects if dialect.separator == hint[1]] or dialects
        start = start if header_line else 1
    best: Layout | AmbiguousHeader = Layout(dialects[0], start)
    best_score = None
    best_rows: list[SampleRow] = []
    for dialect in dialects:
        if best_score and not any(dialect.separator in line for line in lines[start : start + SAMPLE_ROWS]):
            continue
        if not (rows := sample_rows(_numbered_rows(lines, start, dialect))):
            break
        found: Layout | AmbiguousHeader
        try:
            titles = 0 if header_line else find_header(rows, has_ids)
            header = rows[titles]
            found = Layout(replace(dialect, spaced=header.is_spaced), header.line - 1, has_title=titles > 0)
        except AmbiguousHeader as error:  # It matters only if this dialect turns out to be the file's.
            titles, found = rows.index(error.second), error
        rows = rows[titles:]
        width = len(rows[0].cells)
        fitting = sum(len(row.cells) == width for row in rows)
        is_clean = not titles and fitting == len(rows)
        score = (width > 1, is_clean, fitting, fitting / len(rows), not _hides_separator(rows[0].cells), width)
        if best_score is None or (width > 1 and score > best_score):
            best, best_score, best_rows = found, score, rows
    if isinstance(best, AmbiguousHeader):
        raise best
    if best_rows and not header_line and not has_ids(best_rows[0].cells):
        refuse_record(best_rows[0], best_rows[1:])
    return best


def _hides_separator(header: Sequence[str]) -> bool:
    """Whether a name holds what looks like a separator, as when `Name, first;Price, net` is split at its commas."""
    return any(re.search(rf"[{SEPARATORS}]\S", name) for name in header)


def _numbered_rows(lines: Sequence[str], start: int, dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    reader = dialect.reader(lines[start:], strict=False)
    line = start + 1
    for cells in reader:
        yield line, cells
        line = start + reader.line_num + 1
