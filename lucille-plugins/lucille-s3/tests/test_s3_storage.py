import gzip
import io
import threading
import uuid
import zipfile

import boto3
import pytest

from lucille import ConfigError, Document, LucilleError
from lucille_s3 import S3Storage
from lucille_testing import attach_context, contracts, process, run_connector, start_stage
from lucille_testing.bucket_runs import assert_a_lane_reads_objects
from lucille_testing.http_fakes import FakeServer, Response


@pytest.fixture(scope="session")
def client(minio_server):
    return boto3.client("s3", **minio_server.client_options)


@pytest.fixture
def bucket(client):
    client.create_bucket(Bucket=(name := uuid.uuid4().hex))
    return name


@pytest.fixture
def upload(client, bucket):
    return lambda key, content=b"x": client.put_object(Bucket=bucket, Key=key, Body=content)


@pytest.fixture
def run(minio_server, bucket):
    def run(prefix="", s3=(), **settings):
        block = {**minio_server.settings, **dict(s3)}
        return run_connector({"class": "FileConnector", "paths": [f"s3://{bucket}/{prefix}"], "s3": block, **settings})

    return run


def keys(history):
    return [doc["file_path"].split("/", 3)[3] for doc in history.published]


class TestContract(contracts.StorageContract):
    @pytest.fixture
    def storage(self, minio_server):
        return S3Storage.from_config({**minio_server.settings, "maxNumOfPages": 2})

    @pytest.fixture
    def root(self, bucket):
        return f"s3://{bucket}/"

    @pytest.fixture
    def put(self, upload):
        return upload

    @pytest.fixture
    def put_gzip_encoded(self, client, bucket):
        return lambda key, content: client.put_object(Bucket=bucket, Key=key, Body=content, ContentEncoding="gzip")


def test_a_wrong_content_encoding_is_harmless_and_a_damaged_file_fails(run, client, bucket):
    for key, content in {"cut": gzip.compress(b"hello")[:-6], "plain": b"hello"}.items():
        client.put_object(Bucket=bucket, Key=key, Body=content, ContentEncoding="gzip")
    history = run()
    assert [doc["file_content"] for doc in history.published] == [b"hello"]
    assert "is damaged" in repr(history.failed)


def test_an_archived_object_is_reported_as_archived(minio_server):
    archived = Response(403, b"<Error><Code>InvalidObjectState</Code></Error>")
    with FakeServer(lambda request: archived) as server:
        attach_context(storage := S3Storage.from_config({**minio_server.settings, "endpointUrl": server.url}))
        storage.start()
        with pytest.raises(OSError, match="is archived: restore it"):
            storage.open("s3://box/old.txt")


def test_keys_are_spelt_as_in_java(run, upload):
    upload("my dir/café (1)+100%#.txt", b"hello")
    upload("my dir/empty/", b"")
    [doc] = (history := run("my%20dir/")).published
    assert keys(history) == ["my%20dir/café%20(1)+100%25%23.txt"]
    assert (doc["file_content"], doc["file_size_bytes"], "file_creation_date" in doc) == (b"hello", 5, False)


def test_a_path_is_a_prefix_and_a_filter_sees_the_whole_key(run, upload):
    for key in ("data/a/1.txt", "data/z.txt", "data2/3.txt", "other.txt"):
        upload(key)
    assert keys(run("data")) == ["data/z.txt", "data/a/1.txt", "data2/3.txt"]
    assert keys(run("data/", filterOptions={"includes": [r"data/a/.*"]})) == ["data/a/1.txt"]


def test_downloads_overlap_and_pages_keep_their_order(run, upload, monkeypatch):
    names = [f"{number:02}" for number in range(32)]
    for name in names:
        upload(name)
    together, download = threading.Barrier(16, timeout=60), S3Storage.download
    monkeypatch.setattr(S3Storage, "download", lambda *given: (together.wait(), download(*given))[1])
    assert keys(run(s3={"maxNumOfPages": 5})) == names


def test_a_large_archive_is_read(run, upload):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("filler", bytes(9 * 2**20))
        archive.writestr("a.csv", "k\n1\n")
    upload("a.zip", content.getvalue())
    history = run(fileOptions={"handleArchivedFiles": True}, fileHandlers={"csv": {}})
    assert [doc.get("file_size_bytes") or doc["k"] for doc in history.published] == [9 * 2**20, "1"]


def test_files_move_by_their_outcome(run, upload, client, bucket):
    upload("in/good.csv", b"a,b\n1,2\n"), upload("in/bad.csv", b"a,b\n1\n"), upload("done/earlier.csv")
    moves = {"moveToAfterProcessing": f"s3://{bucket}/done", "moveToErrorFolder": f"s3://{bucket}/errors/"}
    run(fileOptions=moves, fileHandlers={"csv": {}})
    stored = [found["Key"] for found in client.list_objects_v2(Bucket=bucket)["Contents"]]
    assert stored == ["done/earlier.csv", "done/in/good.csv", "errors/in/bad.csv"]


def test_a_file_is_never_moved_onto_itself(minio_server, upload, bucket):
    upload("a.txt")
    attach_context(storage := S3Storage.from_config(minio_server.settings))
    storage.start()
    with pytest.raises(LucilleError, match="onto itself"):
        storage.move(f"s3://{bucket}/a.txt", f"s3://{bucket}")
    assert storage.open(f"s3://{bucket}/a.txt").read() == b"x"


def test_wrong_credentials_end_the_run_without_showing_them(run, upload, caplog):
    upload("a.txt")
    history = run(s3={"secretAccessKey": "hunter2-wrong"})
    assert (history.result.status, history.published) == ("failure", [])
    told = f"{history.result!r} {caplog.text}"
    assert "S3 refused access (SignatureDoesNotMatch)" in told
    assert "hunter2" not in told


def test_a_missing_bucket_ends_the_run(run, client, bucket):
    client.delete_bucket(Bucket=bucket)
    assert run().result.status == "failure"


def test_a_stage_opens_a_uri_with_credentials_from_the_environment(minio_server, upload, bucket, monkeypatch):
    upload("a b.txt", b"hello")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", minio_server.access_key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", minio_server.secret_key)
    stage = start_stage({"class": "FetchFileContent", "s3": {"endpointUrl": minio_server.url}})
    process(stage, doc := Document("d", file_path=f"s3://{bucket}/a%20b.txt"))
    assert doc["file_content"] == b"hello"


@pytest.mark.parametrize("settings", [{"accessKeyId": "a"}, {"secretAccessKey": "a"}, {"endpointUrl": "minio:9000"}])
def test_incomplete_settings_are_refused(settings):
    with pytest.raises(ConfigError):
        S3Storage.from_config(settings)


def test_sync_follows_a_bucket(minio_server, client, bucket, upload, tmp_path):
    def sync():
        connector = {"class": "FileConnector", "paths": [f"s3://{bucket}/"], "s3": minio_server.settings, "sync": {}}
        return run_connector(connector, state=tmp_path)

    for key in "abcd":
        upload(key)
    gone = sync().published[3].id
    upload("a", b"y")
    upload("b")
    client.delete_object(Bucket=bucket, Key="d")
    second = sync()
    assert (keys(second), second.deleted, second.result.connectors[0].unchanged) == (["a"], [gone], 2)


def test_large_objects_are_downloaded_side_by_side_in_the_lanes(run, upload, monkeypatch):
    contents = [bytes([number]) * 2**17 for number in range(32)]
    for number, content in enumerate(contents):
        upload(f"{number:02}", content)
    together, download = threading.Barrier(16, timeout=60), S3Storage.download

    def download_together(*given):
        if threading.current_thread().name == "lucille-surveyor":
            downloads.append(together.wait())
        return download(*given)

    downloads = []
    monkeypatch.setattr(S3Storage, "download", download_together)
    assert [doc["file_content"] for doc in run().indexed] == contents
    assert len(downloads) == 32


def test_a_lane_process_reads_objects_with_the_connectors_settings(minio_server, bucket, upload, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_a_lane_reads_objects(f"s3://{bucket}/", {"s3": minio_server.settings}, upload)
