"""How a document is stored: as JSON in which the values that JSON lacks are tagged with their type."""

import base64
import contextlib
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import astuple
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from lucille.components.deletion import Deletion
from lucille.document import Document

LONGEST_WHOLE_KEY = 1000  # PostgreSQL cannot index much more.

_TAG = "\0lucille"
_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "deletion": (Deletion, astuple, lambda stored: Deletion(*stored)),
}


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode_text(stored: bytes) -> str:
    return bytes(stored).decode("utf-8", "surrogatepass")


def digest(text: str) -> str:
    """Sixteen letters and digits that stand for a text."""
    return hashlib.sha256(encode_text(text)).hexdigest()[:16]


def short_key(text: str) -> bytes:
    """An id or an item's key as it is looked up: whole or, if it is very long, as its start and a digest."""
    whole = text.encode("utf-8", "surrogatepass")
    if len(whole) <= LONGEST_WHOLE_KEY:
        return whole
    start = whole[:LONGEST_WHOLE_KEY].decode(errors="ignore")
    return f"{start}...{hashlib.sha256(whole).hexdigest()}".encode().ljust(LONGEST_WHOLE_KEY + 1)


def short_keys(texts: Sequence[str]) -> list[bytes]:
    """The `short_key` of each of many texts, with a fast path for when all are short, as they nearly always are."""
    with contextlib.suppress(UnicodeError):
        keys = list(map(str.encode, texts))
        if max(map(len, keys), default=0) <= LONGEST_WHOLE_KEY:
            return keys
    return list(map(short_key, texts))


def encode_document(doc: Document) -> bytes:
    return encode_text(json.dumps(_tagged(doc.fields), ensure_ascii=False, separators=(",", ":")))


def decode_document(stored: bytes) -> Document:
    return Document.wrap(json.loads(decode_text(stored), object_hook=_untagged))


def _tagged(value: Any, depth: int = 0) -> Any:
    """A value in a form that JSON can hold, with a tag for each type that JSON lacks.

    It never fails: a value of a type that documents should not hold is kept as its text.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if depth > 200:
        return "(nested too deeply to keep)"
    if isinstance(value, dict):
        pairs = {str(key): _tagged(item, depth + 1) for key, item in value.items()}
        return {_TAG: ["dict", list(pairs.items())]} if _TAG in pairs else pairs
    if isinstance(value, list | tuple | set | frozenset):
        return [_tagged(item, depth + 1) for item in value]
    for name, (kind, encode, _) in _TYPES.items():
        if isinstance(value, kind):
            return {_TAG: [name, encode(value)]}
    if isinstance(value, bytearray):
        return _tagged(bytes(value))
    return _tagged(value.tolist(), depth + 1) if hasattr(value, "tolist") else str(value)


def _untagged(stored: dict[str, Any]) -> Any:
    if _TAG not in stored:
        return stored
    name, content = stored[_TAG]
    return dict(content) if name == "dict" else _TYPES[name][2](content)
