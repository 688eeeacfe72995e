"""What a run keeps in memory of the ledger: rows that it has read ahead, and a byte of flags for each row."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import sub
from typing import Any, Generic

from lucille.state.ledger.read import R, Table

SEEN = 1
"""It is in the source."""
READ = 2
"""Of an item: its documents were published, so those that were not are absent."""
KEPT = 4
"""Nothing of it may be taken for absent."""
REDO = 8
"""Another document came under its id, so it must be written again if it comes later."""
DOUBTED = 16
"""Of an item: a record has become unreadable, id and all, and may be any document that seems absent."""
UNVERSIONED = 32
"""Of an item: it has no version, as the messages of a stream have none."""
REVOKED = 64
"""Of an item: its outputs were hidden in this run, so each of its documents must be written again."""

_FIRST_WINDOW, _LONGEST_WINDOW = 8, 2048
_PAGE_BITS = 12
_PAGE_MASK = (1 << _PAGE_BITS) - 1


class RowFlags:
    """The flags that this run has set on each row, by row number."""

    def __init__(self) -> None:
        self._pages: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(_PAGE_MASK + 1))

    def __getitem__(self, number: int) -> int:
        return self._pages[number >> _PAGE_BITS][number & _PAGE_MASK]

    def add(self, number: int, flags: int) -> int:
        """Sets flags on a row, and returns those that it had before."""
        page, at = self._pages[number >> _PAGE_BITS], number & _PAGE_MASK
        before = page[at]
        page[at] = before | flags
        return before

    def are_clear(self, numbers: range) -> bool:
        return all(page.count(0, start, end) == end - start for page, start, end in self._parts(numbers))

    def set_all(self, numbers: range, flags: int) -> None:
        for page, start, end in self._parts(numbers):
            page[start:end] = bytes([flags]) * (end - start)

    def last_of_streak(self, number: int, flags: int) -> int:
        """The last of the rows straight after this one that have just these flags, or this one if there is none."""
        while True:
            rest = self._pages[number + 1 >> _PAGE_BITS][number + 1 & _PAGE_MASK :]
            others = len(rest.lstrip(bytes([flags])))
            number += len(rest) - others
            if others:
                return number

    def _parts(self, numbers: range) -> Iterator[tuple[bytearray, int, int]]:
        first, end = numbers.start, numbers.stop
        while first < end:
            start = first & _PAGE_MASK
            count = min(end - first, _PAGE_MASK + 1 - start)
            yield self._pages[first >> _PAGE_BITS], start, start + count
            first += count


def consecutive(numbers: Sequence[int | None]) -> Iterator[tuple[range, int | None]]:
    """The positions of each streak of consecutive numbers, with its first number. A None is a streak by itself."""
    start = 0
    # In a streak, a number less its position stays the same. No row's number follows -1.
    for _, streak in itertools.groupby(map(sub, [number or -1 for number in numbers], itertools.count())):
        end = start + len(list(streak))
        yield range(start, end), numbers[start]
        start = end


def as_ranges(numbers: Sequence[int | None], most: int) -> list[range]:
    """The numbers as a few ranges. There are none if a number is missing, or if it would take more."""
    ranges: list[range] = []
    for positions, first in consecutive(numbers):
        if first is None or len(ranges) == most:
            return []
        ranges.append(range(first, first + len(positions)))
    return ranges


class ReadAhead(Generic[R]):
    """Finds rows by key. A source mostly lists things in the same order as before, so the next rows are read too."""

    def __init__(self, table: Table[R]) -> None:
        self._table: Table[R] = table
        self.last_known = self._last = table.last_number()
        self._rows: dict[bytes, R] = {}
        self._windows: dict[int, int] = {}
        """How far to read ahead if the row with this number is asked for."""

    def new_number(self) -> int:
        self._last += 1
        return self._last

    def new_numbers(self, count: int) -> range:
        self._last += count
        return range(self._last - count + 1, self._last + 1)

    def find(self, key: bytes) -> R | None:
        if (row := self._rows.pop(key, None)) is None and self.last_known:
            for row in self._table.find(key):
                self._read_on(row.number)
        return row

    def peek(self, key: bytes) -> R | None:
        """Finds a row, and keeps it for the `find` that is about to follow."""
        if (row := self.find(key)) is not None:
            self._rows[key] = row
        return row

    def _read_on(self, number: int) -> None:
        if length := self._windows.pop(number, 0):
            ahead = self._table.after(number, length + 1)
            if len(ahead) > length:
                self._windows[ahead.pop().number] = min(4 * length, _LONGEST_WINDOW)
            self._rows |= {row.key: row for row in ahead}
        else:
            self._windows[number + 1] = _FIRST_WINDOW
        _trim(self._rows)
        _trim(self._windows)


def _trim(cache: dict[Any, Any]) -> None:
    if len(cache) > 4 * _LONGEST_WINDOW:
        for oldest in list(itertools.islice(cache, 2 * _LONGEST_WINDOW)):
            del cache[oldest]
