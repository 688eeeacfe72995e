"""Cuts JSON text of any size into its records, whatever their layout: lines, an array, or objects in a row."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from lucille import LucilleError
from lucille.builtin.file_handlers.json_limits import BracketScanner
from lucille.builtin.file_handlers.text import MAX_RECORD_CHARS, LongLine, too_long, whole_lines

_GAP = re.compile(r"[\s,]*")
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[][{},]|\n[ \t]*+\{?')
_MAX_OPEN_BRACKETS = 100_000
_LARGE_CHARS = 2**20
"""A value that is longer is not parsed to find its end, as that could take all memory."""
_LONGEST_WORD = len("-Infinity")
# Only a value's end is wanted from it. As text, numbers of any length pass.
_scan = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


def split_records(chunks: Iterator[str]) -> Iterator[tuple[int, str | None]]:
    """Each record's first line and its text, or None for one that is too long.

    The text may be malformed. In JSON Lines it may also be blank, or hold several records.
    """
    first = next(chunks, "")
    chunks = chain([first], chunks)
    if starts_json_lines(first):
        return enumerate(chain.from_iterable(map(lines_of, whole_lines(chunks))), 1)
    return iter(ValueSplitter(chunks))


def starts_json_lines(start: str) -> bool:
    line = start.lstrip().partition("\n")[0]
    return line.startswith("{") and _is_whole(line)


def lines_of(block: str | LongLine) -> Iterable[str | None]:
    return [None] if isinstance(block, LongLine) else block.removesuffix("\n").split("\n")


def _is_whole(text: str) -> bool:
    try:
        _scan(text)
    except (ValueError, RecursionError):
        return False
    return True


class ValueSplitter:
    """Yields the values of a text, with each array at the top level replaced by its elements."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = iter(chunks)
        self._text = ""
        self._position = 0
        self._line = 1
        self._indent = ""
        self._in_array = False

    def __iter__(self) -> Iterator[tuple[int, str | None]]:
        while self._skip_gap():
            if self._text[self._position] == ("]" if self._in_array else "["):
                self._in_array = not self._in_array
                self._position += 1
                continue
            line = self._line
            yield line, self._take_value()
        if self._in_array:
            raise LucilleError(f'it ends on line {self._line} before the "]" of its array, so it may be cut short')

    def _take_value(self) -> str | None:
        while (end := self._find_end()) is None:
            if len(self._text) - self._position > _LARGE_CHARS and self._text[self._position] in "{[":
                return self._take_large_value()
            if not self._read_more():
                end = self._find_end_by_brackets() or len(self._text)
                break
        text = self._text[self._position : end]
        self._advance(end)
        return text

    def _take_large_value(self) -> str | None:
        """Follows the brackets to the value's end, and stops keeping its text once it is past the limit."""
        scanner, first_line = BracketScanner(), self._line
        kept: list[str] = []
        length = 0
        for chunk in chain([self._text[self._position :]], self._chunks):
            end = scanner.find_end(chunk)
            kept.append(chunk[:end])
            length += len(kept[-1])
            self._line += kept[-1].count("\n")
            if length > MAX_RECORD_CHARS:
                kept.clear()
            if end is not None:
                self._text, self._position = chunk, end
                return "".join(kept) or None
        raise LucilleError(f"the record on line {first_line} never closes its brackets, so it may be cut short")

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._position, end)
        self._position = end

    def _skip_gap(self) -> bool:
        """Moves to the next value or bracket, if there is one."""
        continues_indent = False
        while True:
            gap = _GAP.match(self._text, self._position)
            assert gap is not None
            _, line_end, indent = gap[0].rpartition("\n")
            if line_end or continues_indent:
                self._indent = indent if line_end else (self._indent + indent)[:1000]
                continues_indent = True
            self._advance(gap.end())
            if self._position < len(self._text):
                return True
            if not self._read_more():
                return False

    def _read_more(self) -> bool:
        """Doubles the unread text, so that a large value is scanned only a few times."""
        pieces = [self._text[self._position :]]
        held = length = len(pieces[0])
        if held > MAX_RECORD_CHARS:
            raise LucilleError(f"what is on line {self._line} is no JSON object, and {too_long()}")
        for chunk in self._chunks:
            pieces.append(chunk)
            length += len(chunk)
            if length >= 2 * held or length > MAX_RECORD_CHARS:
                break
        self._text, self._position = "".join(pieces), 0
        return length > held

    def _find_end(self) -> int | None:
        """Where the value at hand ends, or None if that takes more text."""
        if self._text[self._position] in "{[":
            try:
                return _scan(self._text, self._position)[1]
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or error.pos >= len(self._text) - _LONGEST_WORD:
                    return None
            except RecursionError:
                pass
        return self._find_end_by_brackets()

    def _find_end_by_brackets(self) -> int | None:
        """Where a malformed value ends: where its brackets close or, at the latest, where a line starts as it did."""
        next_record, depth = f"\n{self._indent}{{", 0
        for token in _TOKEN.finditer(self._text, self._position):
            mark = token[0][0]
            if token[0] == next_record or (depth == 0 and (mark == "\n" or (self._in_array and mark in ",]"))):
                return token.start()
            if mark in "[{":
                depth += 1
                if depth > _MAX_OPEN_BRACKETS:
                    raise LucilleError(f"the record on line {self._line} opens over {_MAX_OPEN_BRACKETS:,} brackets")
            elif mark in "]}":
                depth -= 1
                if depth <= 0:
                    return token.end()
        return None
