"""Documents as rows of a CSV file."""

import re
from collections.abc import Iterable
from typing import Any

from lucille import ConfigError, Delete, DeleteByField, Operation, Upsert, setting, to_json
from lucille.builtin.indexers.file_indexer import DELETED, FileIndexer, describe_deletion, with_children
from lucille.java import as_text

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d+)*\.?|\.\d+)(?:[eE][-+]?\d+)?")


class CSVIndexer(FileIndexer):
    """Writes chosen fields of each document as a row of a CSV file.

    The file is UTF-8 and every cell is quoted, except the empty cell of a missing or null field. A list reads
    `[a, b]`, an object is its JSON, and bytes are base64. A deletion is a row like any other; to tell it apart, add
    the column `___deleted`, which is then `true`, or `{"shelf":"b2"}` for a deletion by field.

    Example:
        indexer.type: CSV
        csv { path: "out/books.csv", columns: [id, title, tags] }
    """

    config_key = "csv"

    columns: list[str] = setting(min_length=1)
    """The fields to write, in order. `id` is written only if it is listed."""
    include_header: bool = True
    """Starts an empty file with the names of the columns."""
    escape_formulas: bool = True
    """Puts `'` before text that a spreadsheet would run as a formula. Numbers stay as they are."""

    def check(self) -> None:
        if self.context.indexing.index_override_field is not None:
            raise ConfigError("a CSV file has no indexes: remove indexer.indexOverrideField")

    def fingerprint(self) -> str:
        return repr([self.columns, self.escape_formulas])

    def header(self) -> bytes:
        return self._row(self.columns) if self.include_header else b""

    def record(self, operation: Operation) -> bytes:
        fields = with_children(operation) if isinstance(operation, Upsert) else self._deletion(operation)
        return self._row(map(fields.get, self.columns))

    def _deletion(self, operation: Delete | DeleteByField) -> dict[str, Any]:
        options = self.context.indexing
        fields = {
            name: value
            for name, value in operation.document.items()
            if name not in options.blacklist and (not options.whitelist or name in options.whitelist)
        }
        if DELETED not in self.columns and options.deletion_marker_field not in self.columns:
            self.context.count(f"deletions that look like rows, for want of a {DELETED} column")
        return fields | describe_deletion(operation)

    def _row(self, values: Iterable[object]) -> bytes:
        # Before Python 3.12, the csv module cannot quote every cell but the null ones.
        row = ",".join(["" if value is None else self._cell(value) for value in values])
        try:
            return f"{row}\n".encode()
        except UnicodeEncodeError:  # Half of a surrogate pair, as in an emoji that was cut, becomes U+FFFD.
            return f"{row}\n".encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()

    def _cell(self, value: object) -> str:
        text = _text(value)
        if self.escape_formulas and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = f"'{text}"
        return '"' + text.replace('"', '""') + '"'


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if hasattr(value, "tolist"):
        return _text(value.tolist())
    as_json = to_json(value)  # Also refuses an object that has no text but its address.
    return as_json.decode() if isinstance(value, dict | set | frozenset) else as_text(value)
