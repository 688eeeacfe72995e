"""Dictionary files: on each line a term and then its payloads, with no header."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from lucille.decoding import decode_text
from lucille.errors import StageError, describe_error
from lucille.java.text import TRIMMED

Opener = Callable[[str], BinaryIO]
"""Opens a location, as `context.open` does."""

_log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000
_DECLARED_SEPARATOR = re.compile(r"sep=(.)[\r\n]+", re.IGNORECASE)  # Excel's convention.
# A semicolon or tab with no cell after it belongs to the term, as in `&amp;,&`.
_AFTER_TERM = re.compile(r'(?:"[^"]*+"|[^",;\t]|[;\t](?= *+(?:,|$)))++([,;\t])')


def read_dictionary(
    open_file: Opener, path: str, *, encoding: str = "utf-8", separator: str | None = None
) -> Iterator[list[str]]:
    """The rows of a dictionary file, with every cell trimmed and without empty rows. Raises StageError.

    Cells are separated by commas, unless `separator` says otherwise or most terms are followed by a semicolon or a tab.
    A no-break space is read as a space.
    """
    text = plain_spaces(_decode(_read(open_file, path), path, encoding))
    if declared := _DECLARED_SEPARATOR.match(text):
        text, separator = "\n" + text[declared.end() :], separator or declared[1]
    if not unicodedata.is_normalized("NFC", text):
        _log.warning(
            "%s has accents stored apart from their letters, which most text won't match; save it as NFC", path
        )
    all_end_empty = True
    for cells in _rows(text, path, separator or _find_separator(text, path)):
        all_end_empty = all_end_empty and not cells[-1]
        yield cells
    if all_end_empty:
        _log.warning("%s has no terms, or a separator ends every line and so adds an empty payload", path)


def _rows(text: str, path: str, separator: str) -> Iterator[list[str]]:
    # The empty line at the end comes back as an empty row, unless an open quote swallows it.
    rows = csv.reader(chain(io.StringIO(text, newline=""), ["\n"]), delimiter=separator, skipinitialspace=True)
    row: list[str] = []
    first_line = next_line = 1
    try:
        for row in rows:
            first_line, next_line = next_line, rows.line_num + 1
            if any(cells := [cell.strip(TRIMMED) for cell in row]):
                yield cells
    except csv.Error as error:
        raise StageError(f"{path}:{next_line}: {error}; look for a quote that is not closed") from None
    if row:
        raise StageError(f'{path}:{first_line}: a quote is not closed. Inside a quoted cell, write a quote as ""')


def read_lines(open_file: Opener, path: str, *, encoding: str = "utf-8") -> list[str]:
    """The lines of a plain list of terms, as they are: untrimmed, and with the empty ones. Raises StageError."""
    text = _decode(_read(open_file, path), path, encoding)
    return [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]


def plain_spaces(text: str) -> str:
    """Makes each no-break space an ordinary one, as in a dictionary's terms. Every character keeps its position."""
    return text if text.isascii() else text.replace("\xa0", " ").replace("\u2007", " ").replace("\u202f", " ")


def lower_each(text: str) -> str:
    """Lower-cases each character on its own, as Java does to match terms. Unlike `str.lower`, it keeps positions."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()


def _read(open_file: Opener, path: str) -> bytes:
    try:
        with open_file(path) as stream:
            return stream.read()
    except OSError as error:
        raise StageError(f'cannot read "{path}": {error.strerror or describe_error(error)}') from error


def _decode(data: bytes, path: str, encoding: str) -> str:
    advice = f'is not plain {encoding} text. Save it as UTF-8, or name its encoding in the stage\'s "encoding" setting'
    try:
        text = decode_text(data, encoding)
    except UnicodeError:
        raise StageError(f'"{path}" {advice}') from None
    if "\0" in text:
        raise StageError(f'"{path}" holds a NUL character, so it {advice}')
    return text


def _find_separator(text: str, path: str) -> str:
    lines = filter(None, (line.strip(TRIMMED) for line in io.StringIO(text, newline="")))
    sample = list(islice((line for line in lines if line.strip(",;")), _SAMPLE_ROWS))
    votes = Counter(found[1] for line in sample if (found := _AFTER_TERM.match(line)))
    leader = max(",;\t", key=votes.__getitem__)
    if leader == "," or 2 * votes[leader] > len(sample):
        return leader
    _log.warning('%s: %r is read as part of some terms. If it separates cells, set "separator"', path, leader)
    return ","
