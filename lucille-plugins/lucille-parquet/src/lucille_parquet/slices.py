"""Leaves it to the lanes to make documents of rows.

A row group can only be decoded from its start, and Arrow does that in a small part of the time that its documents take
to make. So the connector decodes each group once, and a split carries a slice of it.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]

from lucille import Context, Document, Rejected, Split
from lucille_parquet.rows import REVISION, Record, RowMapper, Rows

LEAST_ROWS_IN_A_RUN = 20_000
"""Fewer are made into documents before a lane has imported pyarrow."""
_BYTES_A_VALUE = 16
"""What a value weighs besides its own bytes, so that a slice of small numbers is still worth sending."""


@dataclass(frozen=True, kw_only=True)
class Slice(Split):
    """Some rows of a row group, in Arrow's stream format."""

    data: bytes
    rows_before: int
    mapper: RowMapper

    def read(self, context: Context) -> list[Record]:
        return self.mapper.records(pa.ipc.open_stream(self.data).read_next_batch(), self.rows_before)


def slices_of(batches: Iterable[Rows], context: Context) -> Iterator[Document | Rejected | Split]:
    """One file's rows as splits, or as documents while the run has too few."""
    seen: Counter[str] = context.shared("Parquet files so far", Counter)
    for position, rows in enumerate(batches):
        if not position:
            seen["rows"] += rows.rows_in_file
        if seen["rows"] < LEAST_ROWS_IN_A_RUN:
            yield from rows.documents()
            continue
        data = _serialized(rows.batch)
        digest = hashlib.sha256(repr((REVISION, rows.mapper, rows.rows_before)).encode())
        digest.update(data)
        yield Slice(
            name=f"{rows.mapper.source}:{rows.rows_before + 1}",
            size=len(data) + _BYTES_A_VALUE * rows.batch.num_rows * rows.batch.num_columns,
            version=digest.hexdigest(),
            data=data,
            rows_before=rows.rows_before,
            mapper=rows.mapper,
        )


def _serialized(batch: Any) -> bytes:
    # A column's dictionary may be as long as its row group, and would go with every slice.
    columns = [each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch.columns]
    plain = pa.RecordBatch.from_arrays(columns, names=batch.schema.names)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, plain.schema) as writer:
        writer.write_batch(plain)
    return bytes(sink.getvalue().to_pybytes())
