"""Changing a field's values as text, without harming those that are no text."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lucille import RESERVED_FIELDS, Document, Fields, StageError, UpdateMode, copy_value
from lucille.java import as_text


def has_text(value: object) -> bool:
    """Whether a value can be read as text. Nulls, objects and inner lists cannot."""
    return value is not None and not isinstance(value, dict | list)


def require_text(value: object, field: str) -> str:
    """A value of a field as text. Raises StageError for one that would be read as nothing, or as base64."""
    if type(value) is str:
        return value
    if isinstance(value, dict | list):
        raise StageError(f'"{field}" holds an object or an inner list, not text: copy the text out with CopyFields')
    if isinstance(value, bytes):
        raise StageError(f'"{field}" holds bytes, not text: DecodeText or TextExtractor must come first')
    return as_text(value)


def convert_values(values: Iterable[Any], convert: Callable[[str], Any] = str) -> list[Any]:
    """Converts the text of each value. Those that have none are copied as they are."""
    return [convert(value) if type(value) is str else _convert_other(value, convert) for value in values]


def _convert_other(value: object, convert: Callable[[str], Any]) -> Any:
    return convert(as_text(value)) if has_text(value) else copy_value(value)


def convert_field(batch: Iterator[Fields], source: str, dest: str, convert: Callable[[str], Any]) -> None:
    """Sets each document's `dest` to the converted values of its `source`, unless that is absent, empty or null."""
    is_writable = bool(dest) and dest not in RESERVED_FIELDS
    for fields in batch:
        if type(text := fields.get(source)) is str and is_writable:
            fields[dest] = convert(text)
            continue
        doc = Document.wrap(fields)
        values = doc.get_list(source)
        if any(value is not None for value in values):
            doc.update(dest, UpdateMode.OVERWRITE, *convert_values(values, convert))
