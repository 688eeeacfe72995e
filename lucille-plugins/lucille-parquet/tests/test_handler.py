import io
import pickle
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lucille import LucilleError, Rejected
from lucille_parquet import slices
from lucille_parquet.handler import ParquetFileHandler
from lucille_testing import attach_context, run_connector

MOMENT = datetime(2024, 3, 5, 9, 30, tzinfo=UTC)
UUID = uuid.UUID(int=7)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(autouse=True)
def _slice_every_file(monkeypatch):
    monkeypatch.setattr(slices, "LEAST_ROWS_IN_A_RUN", 0)


def read(content, **settings):
    """The handler's records, which must also be those that its splits give in another process."""
    handler = attach_context(ParquetFileHandler(**settings))
    records = list(handler.read(Pipe(content), "rows.parquet"))
    splits = pickle.loads(pickle.dumps(list(handler.read_splits(Pipe(content), "rows.parquet"))))
    in_lanes = [record for split in splits for record in split.read(handler.context)]
    assert in_lanes == [getattr(record, "fields", record) for record in records]
    return records


@pytest.mark.parametrize(
    ("kind", "written", "as_java", "logical"),
    [
        (pa.string(), "é", "é", "é"),
        (pa.dictionary(pa.int8(), pa.string()), "a", "a", "a"),
        (pa.binary(), b"text", "text", b"text"),
        (pa.binary(), b"\xff", b"\xff", b"\xff"),
        (pa.binary(2), b"ab", b"ab", b"ab"),
        (pa.uuid(), UUID.bytes, str(UUID), str(UUID)),
        (pa.bool_(), False, False, False),
        (pa.int64(), 2**62, 2**62, 2**62),
        (pa.float32(), 0.1, 0.1, 0.1),
        (pa.float32(), float("-inf"), float("-inf"), float("-inf")),
        (pa.date32(), date(1970, 1, 3), 2, "1970-01-03"),
        (pa.date64(), date(1970, 1, 3), 2, "1970-01-03"),
        (pa.time32("ms"), time(0, 0, 1), 1000, "00:00:01.000"),
        (pa.timestamp("ms"), MOMENT, 1709631000000, MOMENT),
        (pa.timestamp("ns", "Asia/Tokyo"), 1709631000000000001, 1709631000000000001, MOMENT),
        (pa.decimal128(6, 2), Decimal("12.50"), 12.5, 12.5),
        (pa.decimal128(30, 2), Decimal("1" * 25), Decimal("1" * 25), Decimal("1" * 25)),
        (pa.null(), None, None, None),
        (pa.list_(pa.int32()), [1], [1], [1]),
        (pa.list_(pa.string()), ["a", None, "b"], ["a", "b"], ["a", "b"]),
        (pa.list_(pa.string()), [], None, None),
        (pa.large_list(pa.float32()), [0.1, 1e-7], [0.1, 1e-7], [0.1, 1e-7]),
        (pa.list_(pa.float32(), 2), [0.1, 0.2], [0.1, 0.2], [0.1, 0.2]),
        (pa.list_(pa.list_(pa.int32())), [[1], [2, 3]], [[1], [2, 3]], [[1], [2, 3]]),
        (pa.list_(pa.struct({"a": pa.int32()})), [{"a": 1}], [{"a": 1}], [{"a": 1}]),
        (pa.map_(pa.string(), pa.int32()), [("a", 1), ("b", 2)], {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        (pa.struct({"a": pa.string(), "b": pa.date32()}), {"b": date(1970, 1, 3)}, {"b": 2}, {"b": "1970-01-03"}),
    ],
    ids=str,
)
def test_values(kind, written, as_java, logical):
    columns = {"id": [1, 2, 3], "value": pa.array([written, None, written], kind), "after": [b"x"] * 3}
    content = parquet(columns, store_decimal_as_integer=True)
    for logical_types, expected, after in ((False, as_java, "x"), (True, logical, b"x")):
        value = {} if expected is None else {"value": expected}
        assert [doc.to_dict() for doc in read(content, logical_types=logical_types)] == [
            {"id": "1", **value, "after": after},
            {"id": "2", "after": after},
            {"id": "3", **value, "after": after},
        ]


def test_an_int96_timestamp_is_an_instant_in_any_year():
    moments = [MOMENT, datetime(9999, 12, 31, tzinfo=UTC)]
    content = parquet({"id": ["a", "b"], "at": moments}, use_deprecated_int96_timestamps=True)
    assert [doc["at"] for doc in read(content, logical_types=False)] == moments


def test_a_row_without_an_id_fails_alone():
    first, second, third = read(parquet({"sku": ["a", None, "c"]}), id_field="sku", doc_id_prefix="p-")
    assert [first.to_dict(), third.to_dict()] == [{"id": "p-a"}, {"id": "p-c"}]
    assert second == Rejected("rows.parquet:2", 'rows.parquet, row 2: there is no id in "sku"', "{}")


def test_a_row_with_a_value_that_cannot_be_read_fails_alone():
    moments = pa.array([2**60 if number == 1500 else 0 for number in range(2000)], pa.timestamp("us"))
    records = read(parquet({"id": range(2000), "at": moments}))
    assert records.pop(1500).reason.startswith("rows.parquet, row 1501 cannot be read as Parquet: ")
    assert [doc.id for doc in records] == [str(number) for number in range(2000) if number != 1500]


def test_a_subclass_still_sees_each_record():
    class Odd(ParquetFileHandler):
        def read(self, stream, source):
            return (doc for doc in super().read(stream, source) if int(doc.id) % 2)

    found = attach_context(Odd()).read_splits(Pipe(parquet({"id": [1, 2, 3]})), "rows.parquet")
    assert [doc.id for doc in found] == ["1", "3"]


def test_a_column_with_a_reserved_name_is_kept():
    [doc] = read(parquet({"sku": ["a"], "id": [7]}), id_field="sku")
    assert doc.to_dict() == {"id": "a", "column_id": 7}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(parquet({"SKU": ["a"], "name": ["b"]}), 'no column "sku".* it has SKU, name', id="no id"),
        pytest.param(parquet({"sku": ["a"], "id": [1], "column_id": [2]}), "2 columns called", id="repeated"),
        pytest.param(parquet({"sku": ["a"]})[:-20], "cannot be read as Parquet", id="truncated"),
        pytest.param(b"", "cannot be read as Parquet", id="empty"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(content, message):
    with pytest.raises(LucilleError, match=message):
        read(content, id_field="sku")


def test_memory_does_not_grow_with_the_row_group():
    rows = 20_000
    content = parquet({"id": range(rows), "text": [f"{n:02000}" for n in range(rows)]}, compression="none")
    documents = ParquetFileHandler().read(io.BytesIO(content), "rows.parquet")
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() - before for _ in documents) < len(content) / 4


def test_it_is_the_default_handler_for_its_extension(tmp_path):
    (tmp_path / "rows.parquet").write_bytes(parquet({"sku": ["a", "b"]}))
    source = {"class": "FileConnector", "paths": [str(tmp_path)], "fileHandlers": {"parquet": {"idField": "sku"}}}
    assert [doc.id for doc in run_connector(source).indexed] == ["a", "b"]
