"""Turns a Parquet column, as Arrow holds it, into values for documents."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import types

_FLOAT_DIGITS = 15


class ColumnReader:
    """Converts the columns of one batch, which must come in the file's order.

    `physical_types` are those of the file's leaf columns. Without `logical_types` they decide, as in Java Lucille:
    a date is its number of days, and binary data is text where it can be.
    """

    def __init__(self, physical_types: Iterator[str], logical_types: bool) -> None:
        self._physical_types = physical_types
        self._logical_types = logical_types

    def values(self, array: Any) -> list[Any]:
        """One value a row, or None for no value."""
        kind = array.type
        if types.is_dictionary(kind):
            return self.values(array.dictionary_decode())
        if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid():
            return self.values(array.storage)
        if types.is_struct(kind):
            return self._structs(array)
        if types.is_map(kind):
            return self._maps(array)
        if types.is_nested(kind):
            return self._lists(array)
        physical_type = next(self._physical_types)
        if not self._logical_types and physical_type in ("INT32", "INT64") and types.is_temporal(kind):
            return list(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist())
        return _scalars(array, text=not self._logical_types and physical_type == "BYTE_ARRAY")

    def _structs(self, array: Any) -> list[Any]:
        names = [field.name for field in array.type]
        rows = zip(*[self.values(child) for child in array.flatten()], strict=True)
        return [
            {name: value for name, value in zip(names, row, strict=True) if value is not None} if valid else None
            for row, valid in zip(rows, array.is_valid().to_pylist(), strict=True)
        ]

    def _lists(self, array: Any) -> list[Any]:
        elements = self.values(array.flatten())
        return [[each for each in group if each is not None] or None for group in _grouped(elements, array)]

    def _maps(self, array: Any) -> list[Any]:
        entries = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
        keys, items = (self.values(child) for child in entries.flatten().flatten())
        groups = _grouped(list(zip(keys, items, strict=True)), entries)
        return [{str(key): item for key, item in group if item is not None} or None for group in groups]


def _grouped(elements: list[Any], lists: Any) -> Iterator[list[Any]]:
    remaining = iter(elements)
    return (list(islice(remaining, length or 0)) for length in lists.value_lengths().to_pylist())


def _scalars(array: Any, *, text: bool) -> list[Any]:
    kind = array.type
    if types.is_float32(kind) or types.is_float16(kind):
        # By way of the shortest text, so that 0.1 does not become 0.10000000149.
        array = array.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    elif types.is_timestamp(kind):
        array = array.cast(pa.timestamp("us", "UTC"), safe=False)
    elif types.is_date(kind) or types.is_time(kind):
        array = array.cast(pa.string())
    elif types.is_duration(kind):
        array = array.view(pa.int64())
    values: list[Any] = array.to_pylist()
    if types.is_decimal(kind):
        return [
            float(each) if isinstance(each, Decimal) and kind.precision <= _FLOAT_DIGITS else each for each in values
        ]
    if kind == pa.uuid():
        return [None if each is None else str(each) for each in values]
    return [_decoded(each) if isinstance(each, bytes) else each for each in values] if text else values


def _decoded(data: bytes) -> str | bytes:
    """What is no text stays bytes, rather than being garbled."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
