"""The document: what connectors publish, stages change and indexers write."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from datetime import datetime
from enum import StrEnum
from typing import Any, Final, Self

from lucille.field_paths import Steps, get_path, parse_path, remove_path, set_path
from lucille.field_values import are_same, as_bool, as_bytes, as_datetime, as_float, as_int, copy_value
from lucille.java import as_text

ID: Final = "id"
RUN_ID: Final = "run_id"
CHILDREN: Final = "___children"
DROPPED: Final = "___dropped"
SKIPPED: Final = "___skipped"
RESERVED_FIELDS: Final = frozenset({ID, RUN_ID, CHILDREN, DROPPED, SKIPPED})
"""The fields that can be read like any other, but that only Lucille writes."""

_UNWRITABLE = RESERVED_FIELDS | {""}
_NO_DEFAULT: Any = object()
_new = object.__new__


class UpdateMode(StrEnum):
    """What a write does to a field that is already there."""

    OVERWRITE = "overwrite"
    APPEND = "append"
    SKIP = "skip"


_OVERWRITE = UpdateMode.OVERWRITE  # Looking up an enum's member costs as much as the write that it governs.


def check_writable(name: str) -> str:
    """Raises ValueError for a field name that is reserved or empty."""
    if name in _UNWRITABLE:
        raise ValueError(f'the field "{name}" is reserved; choose another name' if name else "a field needs a name")
    return name


class Document:
    """An id and fields, read and written like a dict. A field that holds a list is multi-valued.

    >>> doc = Document("b1", title="Tides")
    >>> doc.add_to_field("tags", "sea")
    >>> doc.to_dict()
    {'id': 'b1', 'title': 'Tides', 'tags': ['sea']}

    The `get_<type>` methods read the first value, and give None where there is none.
    """

    __slots__ = ("fields",)

    fields: dict[str, Any]
    """The dict that holds the fields, reserved ones included. It is the fastest way in, and checks nothing."""

    def __init__(self, id: str, fields: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        self.fields = {ID: _checked_id(id)}
        if fields or more:
            for name, value in {**(fields or {}), **more}.items():
                self[name] = copy_value(value)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`: a copy of `fields`, which needs an `id` and may have other reserved fields."""
        if not isinstance(fields, Mapping):
            raise TypeError(f"a document is made from a dict with an id, not from {type(fields).__name__}")
        _checked_id(fields.get(ID))
        return cls.wrap(copy_value(dict(fields)))

    @classmethod
    def wrap(cls, fields: dict[str, Any]) -> Self:
        """A document that takes over `fields`, without copy or check. For readers that build the dict themselves."""
        doc = _new(cls)
        doc.fields = fields
        return doc

    def to_dict(self) -> dict[str, Any]:
        """A copy of all fields, reserved ones included, with attached children as dicts."""
        return copy_value(self.fields)  # type: ignore[no-any-return]

    def copy(self) -> Self:
        return self.wrap(self.to_dict())

    @property
    def id(self) -> str:
        return self.fields[ID]  # type: ignore[no-any-return]

    @property
    def run_id(self) -> str | None:
        return self.fields.get(RUN_ID)

    # Like a dict

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.fields[check_writable(name) if name in _UNWRITABLE else name] = value

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __eq__(self, other: object) -> bool:
        return are_same(self.fields, other.fields) if isinstance(other, Document) else NotImplemented

    def __repr__(self) -> str:
        return f"Document.from_dict({self.fields!r})"

    def get(self, name: str, default: Any = None) -> Any:
        return self.fields.get(name, default)

    def keys(self) -> KeysView[str]:
        return self.fields.keys()

    def values(self) -> ValuesView[Any]:
        return self.fields.values()

    def items(self) -> ItemsView[str, Any]:
        return self.fields.items()

    def setdefault(self, name: str, default: Any = None) -> Any:
        return self.fields.setdefault(check_writable(name), default)

    def pop(self, name: str, default: Any = _NO_DEFAULT) -> Any:
        if name in RESERVED_FIELDS:
            check_writable(name)
        return self.fields.pop(name) if default is _NO_DEFAULT else self.fields.pop(name, default)

    # Reading

    def has(self, name: str) -> bool:
        """Whether the field is present, even as None or an empty list."""
        return name in self.fields

    def get_first(self, name: str) -> Any:
        value = self.fields.get(name)
        return (value[0] if value else None) if isinstance(value, list) else value

    def get_list(self, name: str) -> list[Any]:
        """The field's values in a new list: empty for an absent field, one value for a single-valued one."""
        value = self.fields.get(name, [])
        return value.copy() if isinstance(value, list) else [value]

    def get_string(self, name: str) -> str | None:
        """The first value as text, spelt as in JSON: `42`, `true`, base64 for bytes."""
        value = self.fields.get(name)
        if type(value) is str:
            return value
        return None if (value := self.get_first(name)) is None else as_text(value)

    def get_string_list(self, name: str) -> list[str]:
        """Every value but None, as text. An absent field gives an empty list."""
        value = self.fields.get(name)
        if type(value) is str:
            return [value]
        return [as_text(item) for item in self.get_list(name) if item is not None]

    def get_int(self, name: str) -> int | None:
        """The first value as an integer. Fractions are cut off, and what is no number reads as 0."""
        return None if (value := self.get_first(name)) is None else as_int(value)

    def get_float(self, name: str) -> float | None:
        """The first value as a float. What is no number reads as 0.0."""
        return None if (value := self.get_first(name)) is None else as_float(value)

    def get_boolean(self, name: str) -> bool | None:
        return None if (value := self.get_first(name)) is None else as_bool(value)

    def get_bytes(self, name: str) -> bytes | None:
        """The first value, if it is bytes or base64 text."""
        return as_bytes(self.get_first(name))

    def get_datetime(self, name: str) -> datetime | None:
        """The first value in UTC. Raises ValueError unless it is a datetime, or ISO 8601 text with an offset."""
        return None if (value := self.get_first(name)) is None else as_datetime(value)

    # Writing

    def set_field(self, name: str, value: Any) -> None:
        self[name] = value

    def remove_field(self, name: str) -> None:
        """Removes the field, if it is there."""
        self.pop(name, None)

    def add_to_field(self, name: str, value: Any) -> None:
        """Appends one value. The field is a list afterwards."""
        self._make_list(name).append(value)

    def set_or_add(self, name: str, value: Any) -> None:
        """Sets an absent field, and appends to a present one."""
        if name in self.fields:
            self.add_to_field(name, value)
        else:
            self[name] = value

    def merge_field(self, name: str, value: Any) -> None:
        """Sets an absent field to a copy of `value`, and extends a present one by its values."""
        value = copy_value(value)
        if name in self.fields:
            self._make_list(name).extend(value if isinstance(value, list) else [value])
        else:
            self[name] = value

    def update(self, name: str, mode: UpdateMode, *values: Any) -> None:
        """Writes one value as it is and several as a list, as `mode` says. With no values, nothing changes."""
        if type(mode) is not UpdateMode:
            mode = UpdateMode(mode)
        if not values:
            return
        if name in _UNWRITABLE:
            check_writable(name)
        if mode is _OVERWRITE or name not in self.fields:
            self.fields[name] = values[0] if len(values) == 1 else list(values)
        elif mode == UpdateMode.APPEND:
            self._make_list(name).extend(values)

    def rename_field(self, old: str, new: str, mode: UpdateMode = UpdateMode.OVERWRITE) -> None:
        """Moves a field's value, if it is there. Under SKIP, a value whose new name is taken is discarded."""
        if old not in self.fields:
            return
        check_writable(new)
        value = self.pop(old)
        if new not in self.fields or UpdateMode(mode) is _OVERWRITE:
            self.fields[new] = value
        elif mode == UpdateMode.APPEND:
            self.merge_field(new, value)

    def _make_list(self, name: str) -> list[Any]:
        value = self.setdefault(name, [])
        if not isinstance(value, list):
            value = self.fields[name] = [value]
        return value

    # Nested values

    def get_nested(self, path: str | Steps, default: Any = None) -> Any:
        """The value at a path such as `author.books[0].title`. Raises LookupError for a name applied to a list."""
        return get_path(self.fields, _steps(path), default)

    def set_nested(self, path: str | Steps, value: Any) -> None:
        """Sets a copy of `value`, making the objects and lists on the way. An index one past the end appends."""
        steps = _steps(path)
        check_writable(str(steps[0]))
        set_path(self.fields, steps, copy_value(value))

    def remove_nested(self, path: str | Steps) -> None:
        steps = _steps(path)
        check_writable(str(steps[0]))
        remove_path(self.fields, steps)

    # Attached children

    @property
    def children(self) -> list["Document"]:
        """The attached children. They are live: a change to one is a change to this document."""
        attached = self.fields.get(CHILDREN, [])
        if not isinstance(attached, list):
            raise ValueError(f"{CHILDREN} must be a list of documents")
        children = []
        for fields in attached:
            if not isinstance(fields, dict) or not isinstance(child_id := fields.get(ID), str) or not child_id:
                raise ValueError(f'each entry of {CHILDREN} must be an object whose "id" is a non-empty string')
            children.append(Document.wrap(fields))
        return children

    def add_child(self, child: "Document") -> None:
        """Attaches a child, which travels inside this document. To emit an independent one, yield it from a stage."""
        self.fields.setdefault(CHILDREN, []).append(child.fields)

    def remove_children(self) -> None:
        self.fields.pop(CHILDREN, None)

    # Control flow

    @property
    def dropped(self) -> bool:
        return bool(self.fields.get(DROPPED))

    @property
    def skipped(self) -> bool:
        return bool(self.fields.get(SKIPPED))

    def drop(self, dropped: bool = True) -> None:
        """Marks the document as dropped: no later stage sees it, and it is not indexed."""
        self._flag(DROPPED, dropped)

    def skip(self, skipped: bool = True) -> None:
        """Marks the document as skipped: no later stage sees it, but it is indexed."""
        self._flag(SKIPPED, skipped)

    def _flag(self, name: str, on: bool) -> None:
        if on:
            self.fields[name] = True
        else:
            self.fields.pop(name, None)


def _checked_id(doc_id: object) -> str:
    if not isinstance(doc_id, str) or not doc_id:
        raise ValueError(f'a document needs an "id" that is a non-empty string, not {doc_id!r}')
    return doc_id


def _steps(path: str | Steps) -> Steps:
    return parse_path(path) if isinstance(path, str) else path
