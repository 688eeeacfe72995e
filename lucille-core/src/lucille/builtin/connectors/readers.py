"""Gives a file's documents the field `readers`."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from lucille import Context, Document, Packed, Rejected, Split

READERS = "readers"
DISPLACED = "column_readers"
"""The field for a record's own `readers`, which must not decide who may see it."""

Record = Document | Rejected | Packed | Split
_Unpacked = list[dict[str, Any] | Rejected]


def with_readers(record: Record, readers: Sequence[str]) -> Record:
    """The record, whose documents now have `readers`."""
    if isinstance(record, Packed):
        return replace(record, unpack=partial(_unpack_with_readers, record.unpack, readers))
    if isinstance(record, Split):
        common = {each.name: getattr(record, each.name) for each in dataclasses.fields(Split)}
        common["version"] = record.version and f"{record.version} {digest_readers(tuple(readers))}"
        return _SplitWithReaders(**common, split=record, readers=readers)
    if isinstance(record, Document):
        _set_readers(record.fields, readers)
    return record


@lru_cache(1024)
def digest_readers(readers: tuple[str, ...]) -> str:
    """A short text that stands for a list of readers, in a version or in the ledger."""
    return hashlib.blake2b(repr(readers).encode(), digest_size=8).hexdigest()


@dataclass(frozen=True, kw_only=True)
class _SplitWithReaders(Split):
    split: Split
    readers: Sequence[str]

    def read(self, context: Context) -> Iterator[Document | dict[str, Any] | Rejected]:
        for record in self.split.read(context):
            if isinstance(record, Document | dict):
                _set_readers(record.fields if isinstance(record, Document) else record, self.readers)
            yield record


def _unpack_with_readers(
    unpack: Callable[[list[Any]], _Unpacked], readers: Sequence[str], packed: list[Any]
) -> _Unpacked:
    records = unpack(packed)
    for fields in records:
        if not isinstance(fields, Rejected):
            _set_readers(fields, readers)
    return records


def _set_readers(fields: dict[str, Any], readers: Sequence[str]) -> None:
    if READERS in fields:
        Document.wrap(fields).merge_field(DISPLACED, fields.pop(READERS))
    fields[READERS] = list(readers)
