"""The limits on one JSON record, which keep it from taking all memory once it is parsed."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

MAX_DEPTH = 200
MAX_VALUES = 4_000_000
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"

_PIECE_CHARS = 2**16
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_STRINGS = re.compile(_STRING, re.DOTALL)
_UP_TO_OPEN_STRING = re.compile(f'(?:[^"]++|{_STRING})*+', re.DOTALL)
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[][{{}}]", re.DOTALL)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NO_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def check_depth(fields: dict[str, Any]) -> None:
    """Raises ValueError for a record that is nested too deeply."""
    level: list[Any] = [fields]
    for _ in range(MAX_DEPTH):
        members = (member for each in level for member in (each.values() if type(each) is dict else each))
        if not (level := [member for member in members if type(member) in (dict, list)]):
            return
    raise ValueError(TOO_DEEP)


def check_values(text: str) -> None:
    """Raises ValueError for a record with too many values, without parsing it."""
    scanner, values = BracketScanner(), 0
    for start in range(0, len(text), _PIECE_CHARS):
        outside = _STRINGS.sub("", scanner.whole_strings(text[start : start + _PIECE_CHARS]))
        values += sum(map(outside.count, ",[{"))
        if values > MAX_VALUES:
            raise ValueError(f"it has more than the limit of {MAX_VALUES:,} values")


class BracketScanner:
    """Follows one object or array through pieces of text to its end. It keeps none of them."""

    def __init__(self) -> None:
        self._depth = 0
        self._open_string = ""
        """What stands for the start of a string that the last piece ended in."""

    def find_end(self, piece: str) -> int | None:
        """The position in this piece just after the value, or None if the value goes on."""
        offset = len(self._open_string)
        text = self.whole_strings(piece)
        brackets = _STRINGS.sub("", text).encode("ascii", "ignore").translate(_STEPS, _NO_BRACKETS)
        depths = list(accumulate(memoryview(brackets).cast("b"), initial=self._depth))[1:]
        if 0 not in depths:
            self._depth = depths[-1] if depths else self._depth
            return None
        return list(_bracket_ends(text))[depths.index(0)] - offset

    def whole_strings(self, piece: str) -> str:
        """The piece, with a string that it starts in opened again, and without one that it ends in."""
        text = self._open_string + piece
        match = _UP_TO_OPEN_STRING.match(text)
        assert match is not None
        self._open_string = ""
        if match.end() < len(text):
            backslashes = len(text) - len(text.rstrip("\\"))
            self._open_string = '"\\' if backslashes % 2 else '"'
        return match[0]


def _bracket_ends(text: str) -> Iterator[int]:
    return (token.end() for token in _STRING_OR_BRACKET.finditer(text) if token[0][0] != '"')
