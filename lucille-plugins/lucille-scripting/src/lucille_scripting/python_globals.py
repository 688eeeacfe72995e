"""What an EmbeddedPython script sees: `doc`, `rawDoc` and the `java` module."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from datetime import date
from decimal import Decimal
from types import ModuleType, SimpleNamespace
from typing import Any, SupportsIndex

from lucille import RESERVED_FIELDS, Document, UpdateMode, to_json
from lucille_scripting.json_values import whole_numbers_as_integers


def load_script(script: str, filename: str) -> Callable[[bytes], bytes]:
    """Returns a function that runs the script on a document's fields. It takes and gives them pickled."""
    code = compile(script, filename, "exec")
    sys.modules["java"] = java = ModuleType("java")
    vars(java)["type"] = _java_type
    namespace: dict[str, Any] = {"__name__": "__main__"}

    def run(request: bytes) -> bytes:
        doc = Document.wrap({name: _live(value) for name, value in pickle.loads(request).items()})
        namespace.update(doc=DocumentView(doc), rawDoc=RawDoc(doc))
        exec(code, namespace)
        return pickle.dumps(_plain(doc.fields))

    return run


class _KeysAsAttributes(MutableMapping[str, Any]):
    """Makes a mapping's keys its attributes. A key hides a method of the same name, such as `items`."""

    def __getattribute__(self, name: str) -> Any:
        if name in self:
            return self[name]
        try:
            return super().__getattribute__(name)
        except AttributeError:
            raise AttributeError(f'there is no field "{name}"') from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __delattr__(self, name: str) -> None:
        if name not in self:
            raise AttributeError(f'there is no field "{name}"')
        del self[name]


class DocumentView(_KeysAsAttributes):
    """The script's `doc`."""

    def __init__(self, doc: Document) -> None:
        object.__setattr__(self, "_doc", doc)

    def __contains__(self, name: object) -> bool:
        return name in _document(self)

    def __getitem__(self, name: str) -> Any:
        return _document(self)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        _document(self)[str(name)] = _stored(value)

    def __delitem__(self, name: str) -> None:
        if name not in RESERVED_FIELDS:
            del _document(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(_document(self)))

    def __len__(self) -> int:
        return len(_document(self))

    def __repr__(self) -> str:
        return repr(_document(self).fields)


class Object(dict[str, Any], _KeysAsAttributes):
    """A nested object."""

    __getattribute__ = _KeysAsAttributes.__getattribute__

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(str(name), _stored(value))


class Values(list[Any]):
    """A list, which can be read like one of Java's too."""

    size, get, contains = list.__len__, list.__getitem__, list.__contains__

    def __setitem__(self, index: SupportsIndex | slice, value: Any) -> None:
        super().__setitem__(index, _stored(value))

    def append(self, value: Any) -> None:
        super().append(_stored(value))


class RawDoc:
    """The script's `rawDoc`, with the methods of Java Lucille's Document."""

    def __init__(self, doc: Document) -> None:
        self._doc = doc

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _METHODS:
            raise AttributeError(f"rawDoc has no method {name}")
        return lambda *arguments: _METHODS[name](self._doc, *map(_stored, arguments))

    def __str__(self) -> str:
        return to_json(_plain(self._doc.fields)).decode()


def _document(view: DocumentView | RawDoc) -> Document:
    return object.__getattribute__(view, "_doc")  # type: ignore[no-any-return]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in dict.items(value)}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _live(value: Any) -> Any:
    if isinstance(value, dict):
        return Object({key: _live(item) for key, item in value.items()})
    return Values(map(_live, value)) if isinstance(value, list) else value


def _stored(value: Any) -> Any:
    """A live copy of what the script assigns."""
    if value is None or isinstance(value, str | int | float | bytes | date | Decimal):
        return whole_numbers_as_integers(value)
    if isinstance(value, RawDoc):
        return _stored(_document(value).fields)
    if isinstance(value, Mapping):
        return Object({str(key): _stored(value[key]) for key in value})
    if isinstance(value, Iterable):
        return bytes(value) if isinstance(value, bytearray) else Values(map(_stored, value))
    raise TypeError(f"a document cannot hold a value of type {type(value).__name__}")


def _java_type(name: str) -> Any:
    if name == "com.kmwllc.lucille.core.UpdateMode":
        return UpdateMode
    if name == "com.kmwllc.lucille.core.Document":
        return SimpleNamespace(create=lambda doc_id: RawDoc(Document(doc_id)))
    raise ImportError(f"there is no Java here, so no {name}; use Python's own means")


def _each(read: Callable[[Document, str], Any]) -> Callable[[Document, str], Any]:
    """Makes the getter of a list from the getter of one value."""
    return lambda doc, name: (
        Values(read(Document.wrap({name: [value]}), name) for value in doc.get_list(name)) if name in doc else None
    )


def _number(read: Callable[[Document, str], Any]) -> Callable[[Document, str], Any]:
    """Makes a getter refuse what is no number, which Java reads as 0."""

    def get(doc: Document, name: str) -> Any:
        if (value := doc.get_first(name)) is not None:
            try:
                float(value)
            except (TypeError, ValueError):
                raise ValueError(f"{value!r} is not a number") from None
        return read(doc, name)

    return get


def _remove_from_array(doc: Document, name: str, index: int) -> None:
    if isinstance(doc.get(name), list):
        doc.remove_nested((name, index))


_GETTERS: dict[str, Callable[[Document, str], Any]] = {
    "getString": Document.get_string,
    "getInt": _number(Document.get_int),
    "getLong": _number(Document.get_int),
    "getDouble": _number(Document.get_float),
    "getFloat": _number(Document.get_float),
    "getBoolean": Document.get_boolean,
    "getBytes": Document.get_bytes,
    "getInstant": Document.get_datetime,
}
_METHODS: dict[str, Callable[..., Any]] = {
    **_GETTERS,
    **{f"{name}List": _each(read) for name, read in _GETTERS.items()},
    "getId": lambda doc: doc.id,
    "getRunId": lambda doc: doc.run_id,
    "getFieldNames": Values,
    "getJson": Document.get,
    "asMap": lambda doc: _plain(doc.fields),
    "toString": lambda doc: str(RawDoc(doc)),
    "has": Document.has,
    "hasNonNull": lambda doc, name: doc.get(name) is not None,
    "isMultiValued": lambda doc, name: isinstance(doc.get(name), list),
    "length": lambda doc, name: len(doc.get_list(name)),
    "setField": Document.set_field,
    "addToField": Document.add_to_field,
    "setOrAdd": Document.set_or_add,
    "update": Document.update,
    "renameField": Document.rename_field,
    "removeField": Document.remove_field,
    "removeFromArray": _remove_from_array,
    "hasChildren": lambda doc: bool(doc.get("___children")),
    "getChildren": lambda doc: Values(RawDoc(Document.wrap(_plain(child))) for child in doc.get_list("___children")),
    "addChild": lambda doc, child: doc.add_child(Document.wrap(child)),
    "removeChildren": Document.remove_children,
    "isDropped": lambda doc: doc.dropped,
    "setDropped": Document.drop,
    "isSkipped": lambda doc: doc.skipped,
    "setSkipped": Document.skip,
}
