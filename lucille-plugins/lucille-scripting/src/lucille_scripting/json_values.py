"""Moves field values to code that knows only JSON, and back."""

import json
from collections.abc import Mapping
from typing import Any

from lucille import RESERVED_FIELDS, Document, to_json

_JSON_SCALARS = (str, int, float, type(None))


def as_json(value: Any) -> Any:
    """A copy in which bytes are base64 and instants are ISO 8601 text."""
    return json.loads(to_json(value))


def restore(old: Any, new: Any, *, doubles: bool = False) -> Any:
    """`new`, with each value of `old` that only the way through JSON has changed, such as bytes, put back.

    `doubles` says that numbers went through 64-bit floats, which makes 12 of 12.0 and rounds large integers.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: restore(old.get(key), value, doubles=doubles) for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        return [restore(*pair, doubles=doubles) for pair in zip(old, new, strict=False)] + new[len(old) :]
    if isinstance(new, str) and not isinstance(old, (*_JSON_SCALARS, dict, list)):
        return old if as_json(old) == new else new
    if doubles and type(old) in (int, float) and type(new) in (int, float):
        return old if float(str(old)) == float(str(new)) else new
    return new


def replace_fields(doc: Document, fields: Mapping[str, Any]) -> None:
    """Makes `fields` the document's content. Its reserved fields stay. Raises ValueError if one is changed."""
    for name in RESERVED_FIELDS & fields.keys():
        if fields[name] != as_json(doc.get(name)):
            raise ValueError(f'it changes the reserved field "{name}"')
    content = {name: restore(doc.get(name), value) for name, value in fields.items() if name not in RESERVED_FIELDS}
    if "" in content:
        raise ValueError("a field needs a name")
    for name in doc.keys() - RESERVED_FIELDS - content.keys():
        del doc[name]
    doc.fields.update(content)


def whole_numbers_as_integers(value: Any) -> Any:
    """A copy made of plain lists and dicts, in which 5.0 is 5."""
    if isinstance(value, dict):
        return {key: whole_numbers_as_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [whole_numbers_as_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
