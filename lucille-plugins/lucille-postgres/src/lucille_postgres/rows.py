"""A document as a row."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from lucille import RESERVED_FIELDS, Upsert, to_json

MAX_ID_BYTES = 2000
"""An entry of a B-tree index has room for about 2,700."""

_UNSEARCHED = RESERVED_FIELDS | {
    "parent_id",
    "citation",
    "readers",
    "file_content",
    "file_creation_date",
    "file_modification_date",
}
_NUL_IN_JSON = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUL_IN_AN_ID = "\ufffd0000"

Row = tuple[str, str, str, str, list[str | None]]
"""The id, the fields as JSON, the title, the other text, and the vectors as pgvector spells them."""


class RowMaker:
    """Makes the rows for a table that has columns for `vectors`, each with its length."""

    def __init__(self, title_fields: Collection[str], search_fields: Collection[str], vectors: Mapping[str, int]):
        self._title_fields = frozenset(title_fields)
        self._search_fields = frozenset(search_fields)
        self._unsearched = _UNSEARCHED | {f"{name}_model" for name in vectors}
        self._vectors = vectors

    def row(self, upsert: Upsert) -> Row:
        """Raises ValueError for a document that PostgreSQL cannot store."""
        if len((doc_id := stored_id(upsert.id)).encode()) > MAX_ID_BYTES:
            raise ValueError(f"PostgreSQL takes an id of at most {MAX_ID_BYTES} bytes")
        fields = {name: value for name, value in upsert.body.items() if name not in self._vectors}
        as_json = _stored_json({**fields, "___children": upsert.children} if upsert.children else fields)
        title: list[str] = []
        body: list[str] = []
        for part in fields, *upsert.children:
            for name, value in part.items():
                if self._is_searched(name):
                    words = title if name in self._title_fields else body
                    words.extend(_texts(value))
        vectors = [_vector(name, upsert.body.get(name), length) for name, length in self._vectors.items()]
        return doc_id, as_json, stored_text("\n".join(title), " "), stored_text("\n".join(body), " "), vectors

    def _is_searched(self, name: str) -> bool:
        return name in self._search_fields if self._search_fields else name not in self._unsearched


def stored_text(text: str, replacement: str = "\ufffd") -> str:
    """PostgreSQL takes neither NUL nor half of a surrogate pair, so each is replaced."""
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub(replacement, text)


def stored_id(doc_id: str) -> str:
    """A NUL is spelt out, so that ids stay distinct and can be read back."""
    return stored_text(doc_id.replace("\0", _NUL_IN_AN_ID))


def original_id(stored: str) -> str:
    return stored.replace(_NUL_IN_AN_ID, "\0")


def json_patterns(field: str, value: str) -> list[str]:
    """What `fields` contains if the field has this value: as text, as the number or boolean it spells, or in a list."""
    values: list[object] = [stored_text(value)]
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(value), int | float) and value == value.strip():
            values.append(parsed)
    return [_stored_json({stored_text(field): shape}) for each in values for shape in (each, [each])]


def _stored_json(value: object) -> str:
    as_json = to_json(value)
    if rb"\u0000" in as_json:
        as_json = _NUL_IN_JSON.sub(rb"\1\\ufffd", as_json)
    return as_json.decode()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _vector(name: str, value: Any, length: int) -> str | None:
    if value is None:
        return None
    spelt = to_json(value)
    if not re.fullmatch(rb"\[[-+.,\deE]*\]", spelt):
        raise ValueError(f'the vector "{name}" must be a list of finite numbers')
    if len(value) != length:
        raise ValueError(f'the vector "{name}" has {len(value)} numbers, and its column takes {length}')
    return spelt.decode()
