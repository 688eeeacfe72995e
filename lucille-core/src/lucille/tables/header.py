"""Finds a table's header among its first rows, below any title or notes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lucille import LucilleError

SAMPLE_ROWS = 50
_MAX_NOTES = 5
_COMMON_NAMES = re.compile(
    r"(?:\w+[ _])?(?:id|name|sku|code)|address|amount|author|body|brand|category|city|comment|company|content|count"
    r"|country|date|description|e-?mail|isbn|item|key|label|price|product|quantity|status|tags?|text|title|type|url"
    r"|value|year",
    re.IGNORECASE,
)
is_number = re.compile(r"\s*[-+(]?[$€£]?[0-9][0-9.,:/'TZ%)€$£\s-]*").fullmatch
"""Whether a cell is a number, an amount, a date or a time."""
_is_period = re.compile(r"\s*(?:19|20)[0-9]{2}(?:[-/][0-9]{2})?\s*").fullmatch


class SampleRow(NamedTuple):
    """A row that is not empty, with its cells as text."""

    line: int
    cells: list[str]
    after_gap: bool
    """Whether the row above it is empty."""

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def is_spaced(self) -> bool:
        """Whether a space follows each separator."""
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])


class AmbiguousHeader(LucilleError):
    """Either of two rows could be the header."""

    def __init__(self, first: SampleRow, second: SampleRow) -> None:
        self.second = second
        shown = [f'line {row.line} ("{", ".join(row.filled)[:60]}")' for row in (first, second)]
        super().__init__(f"the header may be on {shown[0]} or on {shown[1]}: set headerLine to the right one")


class _Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    CODE = auto()
    ADDRESS = auto()


def sample_rows(rows: Iterable[tuple[int, list[str]]]) -> list[SampleRow]:
    """The first rows that are not empty, out of rows that each come with their line."""
    sample: list[SampleRow] = []
    after_gap = False
    for line, cells in rows:
        is_empty = not "".join(cells).strip()
        if not is_empty:
            sample.append(SampleRow(line, cells, after_gap))
            if len(sample) == SAMPLE_ROWS:
                break
        after_gap = is_empty
    return sample


def find_header(rows: Sequence[SampleRow], has_ids: Callable[[list[str]], bool]) -> int:
    """The position of the header in a sample. Raises AmbiguousHeader where the rows do not show it.

    `has_ids` says whether a row holds the names of the id columns, which settles the question.
    """
    for position, row in enumerate(rows):
        if has_ids(row.cells):
            return position
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: each * widths[each])
    most = max(len(row.filled) for row in rows if len(row.cells) == width)
    start = next(n for n, row in enumerate(rows) if len(row.cells) == width and len(row.filled) * 2 > most)
    if start > 0 and not _are_titles(rows[:start], rows[start], rows[start + 1 :]):
        return 0
    return _skip_wide_notes(rows, start, most)


def refuse_record(header: SampleRow, below: Sequence[SampleRow]) -> None:
    """Raises LucilleError if the row that would be the header is plainly a record, which would then be lost."""
    records = [row.cells for row in below if len(row.cells) == len(header.cells)]
    numbers = [cell for cell in header.filled if is_number(cell)]
    is_numbered = len(numbers) > 1 and numbers in ([str(n + first) for n in range(len(numbers))] for first in (0, 1))
    if not records or is_numbered or _common_names(header):
        return
    is_like_a_record = False
    for position, cell in enumerate(map(str.strip, header.cells)):
        column = [text for cells in records if (text := cells[position].strip())]
        if not cell or not column:
            continue
        kind, kinds = _kind(cell), set(map(_kind, column))
        if _is_period(cell) and not any(map(_is_period, column)):
            return
        if kind not in kinds and kinds <= {_Kind.NUMBER, _Kind.ADDRESS}:
            return
        if kind is _Kind.NUMBER:
            is_like_a_record |= _number_form(cell) in map(_number_form, column)
        elif kind is _Kind.ADDRESS:
            is_like_a_record |= kind in kinds
    if is_like_a_record:
        raise LucilleError(
            f'line {header.line} ("{", ".join(header.filled)[:60]}") looks like a record, not a header: '
            f"put the columns' names above it or, if these are their names, set headerLine: {header.line}"
        )


def _number_form(cell: str) -> str:
    """A number without its digits, points, commas and leading signs: what tells a date or a time from an amount."""
    return re.sub(r"^\D+|[0-9.,]", "", cell)


def _are_titles(above: Sequence[SampleRow], wide: SampleRow, below: Sequence[SampleRow]) -> bool:
    """Whether some narrow rows stand above the header. If not, the first of them is the header."""
    first = above[0]
    is_padded = len(first.cells) == len(wide.cells)
    if not is_padded and sum(len(row.cells) == len(wide.cells) for row in below) < 0.6 * len(below):
        return False
    if _common_names(first) > _common_names(wide) and not _is_note(first) and not wide.after_gap:
        return False
    if len(first.cells) == 2 and not first.cells[0] and len(above) == 1 and not _common_names(wide):
        return wide.after_gap  # The first column has no name, as when pandas writes its index.
    # In `Smith, John` the comma may be part of the one value of a file with one column.
    may_be_prose = len(first.cells) == 1 and wide.is_spaced
    score = _common_names(wide) if may_be_prose else _header_score(wide, below)
    if score > 0 or (wide.after_gap and not may_be_prose and (score == 0 or not is_padded)):
        return True
    if score == 0 and len(first.filled) == 1 and not may_be_prose and _reads_as_title(first.filled[0]):
        return True
    if len(first.filled) > 1 and not wide.after_gap and not _is_note(first):
        return False
    raise AmbiguousHeader(first, wide)


def _skip_wide_notes(rows: Sequence[SampleRow], start: int, most: int) -> int:
    """Looks for the header below notes that are as wide as the table, such as `Exported:,2024-03-01`."""
    if _header_score(rows[start], rows[start + 1 :]) > 0 and not _is_note(rows[start]):
        return start
    for position in range(start + 1, min(start + 1 + _MAX_NOTES, len(rows) - 1)):
        previous, row, below = rows[position - 1], rows[position], rows[position + 1 :]
        is_heading = most == 1 and " " in previous.filled[0]
        has_stray_space = previous.is_spaced and not row.is_spaced
        if not (_is_note(previous) or is_heading or has_stray_space or row.after_gap):
            break
        if len(row.filled) == most and not _is_note(row) and _header_score(row, below) > 0:
            # One usual name may be a value too, as in `Name,Bob` below `Height,30`.
            is_plain = row.after_gap or not is_number(previous.filled[-1]) or _header_score(row, below) > 1
            if (_common_names(row) and is_plain) or (row.after_gap and _is_note(previous)):
                return position
            raise AmbiguousHeader(rows[start], row)
    return start


def _header_score(row: SampleRow, below: Sequence[SampleRow]) -> int:
    """A score that is above 0 if a row looks like a header, and below 0 if it looks like one more record."""
    score = _common_names(row)
    records = [each.cells for each in below if len(each.cells) == len(row.cells)]
    for position, cell in enumerate(row.cells):
        column = [text for cells in records if (text := cells[position].strip())]
        if not cell.strip():
            continue
        kinds = set(map(_kind, column))
        if _is_period(cell) and not all(map(_is_period, column)):
            score += 1
        elif _kind(cell) is _Kind.NUMBER:
            score -= 1
        elif len(kinds) == 1 and kinds != {_Kind.TEXT}:
            score += -1 if _kind(cell) in kinds else 1
    is_lower_case = all(cell.islower() for cell in row.filled)
    if score == 0 and is_lower_case and records and not any("".join(cells).islower() for cells in records):
        return 1
    return score


def _kind(cell: str) -> _Kind:
    if is_number(cell):
        return _Kind.NUMBER
    if "@" in cell or "://" in cell:
        return _Kind.ADDRESS
    return _Kind.CODE if len(cell) < 30 and re.search("[0-9]", cell) else _Kind.TEXT


def _common_names(row: SampleRow) -> int:
    return sum(1 for cell in row.filled if _COMMON_NAMES.fullmatch(cell))


def _is_note(row: SampleRow) -> bool:
    """Whether a row is a label with its value, such as `Exported:,today` or `Date,2024-03-01`."""
    label, *values = row.filled
    return len(values) == 1 and (label.endswith(":") or bool(is_number(values[0]) and not _is_period(values[0])))


def _reads_as_title(text: str) -> bool:
    words = text.split()
    return len(words) > 2 or (len(words) == 2 and bool(is_number(words[1])))
