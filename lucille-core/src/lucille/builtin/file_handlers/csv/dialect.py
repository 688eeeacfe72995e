"""Splits CSV text into cells."""

import importlib.util
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lucille.builtin.file_handlers.text import MAX_RECORD_CHARS

if TYPE_CHECKING:
    import _csv
else:
    # The limit on a cell's size belongs to the parser's module. With a copy of our own, other code keeps its limit.
    _spec = importlib.util.find_spec("_csv")
    _csv = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_csv)

_csv.field_size_limit(MAX_RECORD_CHARS)
CSVError = _csv.Error

QUOTE_ADVICE = 'Write "" for a quote inside quotes, or set interpretQuotes to false'
STRAY_QUOTE = f"text follows a closing quote. {QUOTE_ADVICE}"


@dataclass(frozen=True)
class Dialect:
    """How a file marks its cells."""

    separator: str
    quotes: bool
    escapes: bool
    spaced: bool = False
    """Whether a space follows each separator, as in `a, b`, and is no part of the cell."""

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> "_csv.Reader":
        return _csv.reader(
            lines,
            delimiter=self.separator,
            quotechar='"' if self.quotes else None,
            quoting=_csv.QUOTE_MINIMAL if self.quotes else _csv.QUOTE_NONE,
            escapechar="\\" if self.escapes else None,
            skipinitialspace=self.spaced,
            strict=strict,
        )
