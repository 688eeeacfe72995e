from pathlib import Path

import boto3
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lucille
from lucille import ConfigError, ConnectorError
from lucille_parquet.connector import ParquetConnector
from lucille_testing import attach_context, run_connector
from lucille_testing.contracts import ConnectorContract
from lucille_testing.contracts.connector import RecordingPublisher

ALL_IDS = [f"{file}{number}" for file in "ab" for number in range(5)]


def write(path, ids, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"sku": ids, "Tags": [[sku, "new"] for sku in ids]}), path, **options)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("data #1/a.parquet", ALL_IDS[:5], row_group_size=2)
    write("data #1/year=2024/b.PARQUET", ALL_IDS[5:])
    Path("data #1/_SUCCESS").touch()


def connector(**settings):
    return ParquetConnector(**{"fs_uri": "file:///", "path_to_storage": "data #1", "id_field": "sku", **settings})


def execute(known=None, **settings):
    attach_context(connector(**settings)).execute(publisher := RecordingPublisher(known))
    return publisher


class TestContract(ConnectorContract):
    uses_prefix = False

    @pytest.fixture
    def connector(self):
        return connector()

    @pytest.fixture
    def expected_ids(self):
        return ALL_IDS


def test_start_applies_to_each_file():
    publisher = execute(start=3)
    assert sorted((doc.to_dict() for doc in publisher.published), key=str) == [
        {"id": sku, "Tags": [sku, "new"]} for sku in ("a3", "a4", "b3", "b4")
    ]
    assert not publisher.is_complete


def test_start_may_pass_over_whole_batches():
    write("long.parquet", [str(number) for number in range(3000)])
    assert execute(path_to_storage="long.parquet", start=2998).ids == ["2998", "2999"]


def long_file(**settings):
    place = {"class": "ParquetConnector", "fsUri": "file:///", "pathToStorage": "long.parquet", "idField": "sku"}
    return {**place, **settings}


def test_lanes_make_the_documents_of_a_long_row_group_within_start_and_limit():
    write("long.parquet", [None if number == 9000 else str(number) for number in range(30_000)])
    history = run_connector(long_file(start=1500, limit=21_000))
    assert [doc.id for doc in history.indexed] == [str(number) for number in range(1500, 22_500) if number != 9000]
    [failure] = history.result.failures
    assert failure.reason.endswith('long.parquet, row 9001: there is no id in "sku"')


def test_sync_finds_the_one_row_that_changed_in_a_long_file():
    config = {"connectors": [long_file(pipeline="p", sync={})], "pipelines": [{"name": "p", "stages": []}]}
    ids = [str(number) for number in range(21_000)]
    write("long.parquet", ids)
    assert lucille.run(config).connectors[0].published == 21_000
    ids[5000] = "new"
    write("long.parquet", ids)
    result = lucille.run(config).connectors[0]
    assert (result.published, result.unchanged, result.deleted) == (1, 20_999, 1)


@pytest.mark.parametrize(("limit", "count"), [(0, 0), (5, 5), (7, 7), (11, 10), (-5, 10)])
def test_limit_applies_to_the_total(limit, count):
    publisher = execute(limit=limit)
    assert len(publisher.ids) == count
    assert publisher.is_complete == (count == 10)


def test_under_sync_only_a_changed_file_is_read():
    versions = execute().versions
    write("data #1/a.parquet", ["a9"])
    assert execute(versions).ids == ["a9"]


def test_the_prefix_is_ignored_with_a_warning(caplog):
    assert sorted(execute(doc_id_prefix="p-").ids) == ALL_IDS
    assert "docIdPrefix" in caplog.text


def test_the_path_may_have_its_own_scheme(tmp_path):
    assert sorted(execute(fs_uri="s3a://other", path_to_storage=f"file://{tmp_path}/x/../data #1/").ids) == ALL_IDS


@pytest.mark.parametrize(
    ("path", "message"),
    [("missing", "cannot list.*missing"), ("text.parquet", "text.parquet cannot be read")],
)
def test_what_cannot_be_read_ends_the_run(path, message):
    Path("text.parquet").write_text("sku\na1\n")
    with pytest.raises(ConnectorError, match=message):
        execute(path_to_storage=path)


def test_a_row_without_an_id_fails_alone():
    write("null.parquet", ["a", None, "c"])
    publisher = execute(path_to_storage="null.parquet")
    assert (publisher.ids, len(publisher.rejected)) == (["a", "c"], 1)


@pytest.mark.parametrize(("fs_uri", "path", "key"), [("s3://", "/", "pathToStorage"), ("/data", "a", "fsUri")])
def test_a_file_system_that_names_no_place_is_refused(fs_uri, path, key):
    with pytest.raises(ConfigError, match=key):
        connector(fs_uri=fs_uri, path_to_storage=path)


def test_a_folder_in_a_bucket(minio_server):
    client = boto3.client("s3", **minio_server.client_options)
    client.create_bucket(Bucket="tables")
    client.upload_file("data #1/a.parquet", "tables", "my data/a.parquet")
    client.upload_file("data #1/a.parquet", "tables", "my data2/a.parquet")
    s3 = dict(minio_server.settings)
    keys = {"s3Key": s3.pop("accessKeyId"), "s3Secret": s3.pop("secretAccessKey")}
    for fs_uri, path in [("s3a://tables", "/my data"), ("s3://", "tables/my data"), ("s3://", "s3://tables/my data")]:
        place = {"fsUri": fs_uri, "pathToStorage": path}
        history = run_connector({"class": "ParquetConnector", "idField": "sku", "s3": s3, **keys, **place})
        assert [doc.id for doc in history.published] == ALL_IDS[:5]
