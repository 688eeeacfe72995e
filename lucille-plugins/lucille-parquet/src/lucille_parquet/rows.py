"""Reads the rows of one Parquet file, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from lucille import RESERVED_FIELDS, Document, LucilleError, Rejected, seekable
from lucille.java import as_text
from lucille_parquet.columns import ColumnReader

_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 1024


def read_documents(
    stream: BinaryIO, source: str, *, id_field: str, id_prefix: str = "", start: int = 0, logical_types: bool
) -> Iterator[Document | Rejected]:
    """Yields a document for each row after the first `start`. Raises LucilleError for a file that cannot be read."""
    try:
        with seekable(stream) as whole:
            # Without pre-buffering, memory follows the size of a page and not that of a row group.
            file = pq.ParquetFile(whole, pre_buffer=False, buffer_size=_BATCH_BYTES, coerce_int96_timestamp_unit="us")
            names = _field_names(file.schema_arrow.names, id_field, source)
            for number, fields in enumerate(_rows(file, names, start, logical_types), start + 1):
                row_id = fields.pop(id_field, "")
                if text := as_text(row_id):
                    yield Document.wrap({"id": id_prefix + text, **fields})
                else:
                    reason = f'{source}, row {number}: there is no id in "{id_field}"'
                    yield Rejected(f"{source}:{number}", reason, repr(fields))
    except (pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise LucilleError(f"{source} cannot be read as Parquet: {error}") from error


def _field_names(names: list[str], id_field: str, source: str) -> list[str]:
    if id_field not in names:
        raise LucilleError(f'{source} has no column "{id_field}" to take as "idField"; it has {", ".join(names)}')
    fields = [
        f"column_{name or position}" if name != id_field and (not name or name in RESERVED_FIELDS) else name
        for position, name in enumerate(names, 1)
    ]
    for name, count in Counter(fields).items():
        if count > 1:
            raise LucilleError(f'{source} has {count} columns called "{name}"; give each a name of its own')
    return fields


def _rows(file: Any, names: list[str], skip: int, logical_types: bool) -> Iterator[dict[str, Any]]:
    physical_types = [column.physical_type for column in file.schema]
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if skip >= group.num_rows:
            skip -= group.num_rows
            continue
        batch_rows = min(_MAX_BATCH_ROWS, 1 + group.num_rows * _BATCH_BYTES // max(group.total_byte_size, 1))
        for batch in file.iter_batches(batch_rows, row_groups=[index], use_threads=False):
            wanted, skip = batch.slice(min(skip, len(batch))), max(skip - len(batch), 0)
            reader = ColumnReader(iter(physical_types), logical_types)
            for row in zip(*[reader.values(column) for column in wanted.columns], strict=True):
                yield {name: value for name, value in zip(names, row, strict=True) if value is not None}
