"""The connector that publishes the records which were given to `lucille.ingest`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from operator import eq
from typing import Any
from uuid import UUID

from lucille.components.connector import Connector, Publisher
from lucille.components.settings import setting
from lucille.document import ID, Document

_MISSING: Any = object()
_PLAIN = frozenset({str, int, bool, bytes, datetime, type(None)})
_PLAIN_OR_FLOAT = _PLAIN | {float}
_LARGEST_EXACT_INTEGER = 2**53


class IterableConnector(Connector):
    """Publishes the caller's documents and dicts."""

    documents: Callable[[], Iterable[Any]] = setting(repr=False)
    """Gives the records. They are behind a function so that validating the settings neither reads nor copies them."""

    def __getstate__(self) -> dict[str, Any]:
        # A lane in another process is sent the whole config, and has no use for the records.
        return super().__getstate__() | {"documents": tuple}

    def execute(self, publisher: Publisher) -> None:
        for position, record in enumerate(self.documents(), 1):
            try:
                doc = record if isinstance(record, Document) else _to_document(record)
            except (TypeError, ValueError) as error:
                publisher.reject(f"document {position}", str(error))
            else:
                publisher.publish(doc)
        publisher.listing_complete()


def _to_document(record: Any) -> Document:
    if not isinstance(record, Mapping):
        raise TypeError(f"a document is made from a dict with an id, not from {type(record).__name__}")
    fields = {name if type(name) is str else str(name): value for name, value in _plain_mapping(record).items()}
    doc_id = fields.get(ID)
    # pandas makes floats of a column of integers as soon as one is missing.
    if type(doc_id) is float and doc_id.is_integer() and abs(doc_id) < _LARGEST_EXACT_INTEGER:
        doc_id = int(doc_id)
    if type(doc_id) is int or isinstance(doc_id, UUID):
        fields[ID] = str(doc_id)
    return Document.from_dict(fields)


def _plain_mapping(mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: plain for key, value in mapping.items() if (plain := _plain(value)) is not _MISSING}


def _plain(value: Any) -> Any:
    """The value in Python's own types, or _MISSING for NaN, NaT and NA."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, float):
        return float(value) if value == value else _MISSING
    if isinstance(value, list | tuple):
        if _PLAIN_OR_FLOAT.issuperset(map(type, value)) and all(map(eq, value, value)):
            return list(value)
        return [None if (plain := _plain(item)) is _MISSING else plain for item in value]
    if isinstance(value, Mapping):
        return _plain_mapping(value)
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz()) if value == value else _MISSING
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, Decimal) and value.is_nan():
        return _MISSING
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic | numpy.ndarray):
        return _from_numpy(value)
    if (pandas := sys.modules.get("pandas")) and value is pandas.NA:
        return _MISSING
    return value


def _from_numpy(value: Any) -> Any:
    kind = value.dtype.kind
    if kind == "f" and value.ndim > 0:  # A vector is smaller and quicker as it is.
        return value
    if kind in "mM":  # In nanoseconds, numpy would give an integer.
        value = value.astype("datetime64[us]" if kind == "M" else "timedelta64[us]")
    converted = value.tolist()
    if isinstance(converted, type(value)):  # Python has no such type.
        return value
    return _MISSING if converted is None else _plain(converted)
