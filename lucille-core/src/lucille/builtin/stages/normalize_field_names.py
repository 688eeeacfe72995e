import re
from functools import lru_cache

from lucille import RESERVED_FIELDS, Document, Stage

_UNSAFE = re.compile(r"[^A-Za-z0-9_.]")


class NormalizeFieldNames(Stage):
    """Makes field names safe for a search engine.

    Only ASCII letters, digits, `_` and `.` stay: `Sale Price ($)` becomes `Sale_Price_`. Fields that end up with one
    name share it, with all their values. A field whose name would become empty or reserved keeps the one it has.

    Example:
        { class: NormalizeFieldNames, nonAlphanumReplacement: "_" }
    """

    stateless = True

    delimiter: str = "_"
    """What replaces each space."""
    non_alphanum_replacement: str = ""
    """What replaces each other unsafe character."""

    def __post_init__(self) -> None:
        self._safe_name = lru_cache(maxsize=4096)(self._normalize)

    def process_document(self, doc: Document) -> None:
        fields = doc.fields
        names = {name: self._safe_name(name) for name in fields if name not in RESERVED_FIELDS}
        values = {name: fields.pop(name) for name in names}
        for old, new in names.items():
            if names.get(new) == new:  # The field that had this name all along gives the first values.
                fields.setdefault(new, values[new])
            if old != new:
                doc.merge_field(new, values[old])

    def _normalize(self, name: str) -> str:
        safe = _UNSAFE.sub(lambda found: self.delimiter if found[0] == " " else self.non_alphanum_replacement, name)
        return safe if safe and safe not in RESERVED_FIELDS else name
