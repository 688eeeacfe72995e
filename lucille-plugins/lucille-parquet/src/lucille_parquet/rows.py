"""Reads one Parquet file as batches of rows, and makes their documents."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from lucille import RESERVED_FIELDS, Document, LucilleError, Rejected, seekable
from lucille.java import as_text
from lucille_parquet.columns import ColumnReader

REVISION = 2
"""Raise it when the same file and settings give other documents, so that sync reads the file again."""

_BATCH_BYTES = 1 << 20
_MAX_BATCH_ROWS = 1024
_BAD_VALUE = (pa.ArrowException, OverflowError, UnicodeError)

Record = dict[str, Any] | Rejected


@dataclass(frozen=True)
class RowMapper:
    """Makes documents' fields from the rows of one file."""

    source: str
    names: list[str]
    physical_types: list[str]
    id_field: str
    id_prefix: str
    logical_types: bool

    def records(self, batch: Any, rows_before: int) -> list[Record]:
        reader = ColumnReader(iter(self.physical_types), self.logical_types)
        try:
            columns = [reader.values(column) for column in batch.columns]
        except _BAD_VALUE as error:
            if half := len(batch) // 2:  # Halving finds the rows that are to blame.
                return self.records(batch[:half], rows_before) + self.records(batch[half:], rows_before + half)
            reason = f"{self.source}, row {rows_before + 1} cannot be read as Parquet: {error}"
            return [Rejected(f"{self.source}:{rows_before + 1}", reason)]
        return [self._record(row, number) for number, row in enumerate(zip(*columns, strict=True), rows_before + 1)]

    def _record(self, row: Iterable[Any], number: int) -> Record:
        fields = {name: value for name, value in zip(self.names, row, strict=True) if value is not None}
        if text := as_text(fields.pop(self.id_field, "")):
            return {"id": self.id_prefix + text, **fields}
        reason = f'{self.source}, row {number}: there is no id in "{self.id_field}"'
        return Rejected(f"{self.source}:{number}", reason, repr(fields))


class Rows(NamedTuple):
    """Consecutive rows of a file, as Arrow holds them."""

    batch: Any
    rows_before: int
    rows_in_file: int
    mapper: RowMapper

    def documents(self) -> Iterator[Document | Rejected]:
        for record in self.mapper.records(self.batch, self.rows_before):
            yield record if isinstance(record, Rejected) else Document.wrap(record)


def read_rows(
    stream: BinaryIO, source: str, *, id_field: str, id_prefix: str = "", start: int = 0, logical_types: bool
) -> Generator[Rows, None, None]:
    """Yields the rows after the first `start`. Raises LucilleError for a file that cannot be read."""
    try:
        with seekable(stream) as whole:
            # Without pre-buffering, memory follows the size of a page and not that of a row group.
            file = pq.ParquetFile(whole, pre_buffer=False, buffer_size=_BATCH_BYTES, coerce_int96_timestamp_unit="us")
            names = _field_names(file.schema_arrow.names, id_field, source)
            physical_types = [column.physical_type for column in file.schema]
            mapper = RowMapper(source, names, physical_types, id_field, id_prefix, logical_types)
            rows_before = start
            for batch in _batches(file, start):
                yield Rows(batch, rows_before, file.metadata.num_rows, mapper)
                rows_before += len(batch)
    except (OSError, *_BAD_VALUE) as error:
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


def _batches(file: Any, skip: int) -> Iterator[Any]:
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        if skip >= group.num_rows:
            skip -= group.num_rows
            continue
        batch_rows = min(_MAX_BATCH_ROWS, 1 + group.num_rows * _BATCH_BYTES // max(group.total_byte_size, 1))
        for batch in file.iter_batches(batch_rows, row_groups=[index], use_threads=False):
            if skip < len(batch):
                yield batch.slice(skip)
            skip = max(skip - len(batch), 0)
