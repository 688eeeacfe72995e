import gzip
import json
import uuid
from urllib.parse import parse_qs, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client

from lucille import ConfigError, LucilleError
from lucille_gcs import GoogleStorage
from lucille_testing import attach_context, contracts, run_connector, run_stages
from lucille_testing.bucket_runs import assert_a_lane_reads_objects
from lucille_testing.http_fakes import FakeServer, Response


@pytest.fixture
def bucket(gcs_server):
    client = Client("test", AnonymousCredentials(), client_options={"api_endpoint": gcs_server.url})
    return client.create_bucket(uuid.uuid4().hex)


def list_with_connector(url, path):
    options = {"gcp": {"endpointUrl": url, "maxNumOfPages": 1}, "fileOptions": {"getFileContent": False}}
    return run_connector({"class": "FileConnector", "paths": [path], **options})


class TestContract(contracts.StorageContract):
    @pytest.fixture
    def storage(self, gcs_server):
        return GoogleStorage(endpoint_url=gcs_server.url)

    @pytest.fixture
    def root(self, bucket):
        return f"gs://{bucket.name}/"

    @pytest.fixture
    def put(self, bucket):
        return lambda name, content: bucket.blob(name).upload_from_string(content, "application/octet-stream")


def test_a_connector_lists_and_a_stage_fetches(gcs_server, bucket):
    bucket.blob("my dir/café.txt").upload_from_string("hello")
    bucket.blob("my dir/empty/").upload_from_string("")
    [doc] = list_with_connector(gcs_server.url, f"gs://{bucket.name}").published
    assert doc["file_path"] == f"gs://{bucket.name}/my%20dir/café.txt"
    assert doc.get_datetime("file_creation_date") <= doc.get_datetime("file_modification_date")
    stage = {"class": "FetchFileContent", "gcp": {"endpointUrl": gcs_server.url}}
    assert run_stages([stage], [{"id": "d", "file_path": doc["file_path"]}]).indexed[0]["file_content"] == b"hello"


@pytest.mark.parametrize(("name", "is_decompressed"), [("a.csv", True), ("a.csv.gz", False), ("a.tgz", False)])
def test_content_encoding_is_undone_unless_the_name_says_gzip(name, is_decompressed):
    compressed = gzip.compress(b"rows")
    with FakeServer(lambda request: Response(200, compressed, {"Content-Encoding": "gzip"})) as server:
        attach_context(storage := GoogleStorage(endpoint_url=server.url))
        storage.start()
        with storage.open(f"gs://b/{name}") as file:
            assert file.read() == (b"rows" if is_decompressed else compressed)


def test_every_page_is_listed():
    def one_file_a_page(request):
        query = parse_qs(urlsplit(request.target).query)
        page, date = int(query.get("pageToken", ["0"])[0]), "2024-03-05T09:30:00.123Z"
        item = {"name": f"{page}.txt", "size": query.get("maxResults", ["0"])[0], "updated": date, "timeCreated": date}
        return Response(200, {"items": [item], **({"nextPageToken": str(page + 1)} if page < 2 else {})})

    with FakeServer(one_file_a_page) as server:
        published = list_with_connector(server.url, "gs://b/").published
    assert [(doc["file_path"], doc["file_size_bytes"]) for doc in published] == [(f"gs://b/{n}.txt", 1) for n in "012"]
    assert published[0]["file_modification_date"] == "2024-03-05T09:30:00.123Z"


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_ends_the_run(status, caplog):
    with FakeServer(lambda _: Response(status, {"error": {"message": "Invalid Credentials"}})) as server:
        result = list_with_connector(server.url, "gs://b/").result
    assert result.status == "failure"
    assert "Google refused access" in f"{result!r} {caplog.text}"


def test_a_service_key_is_loaded(tmp_path, gcs_server):
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"private_key": pem.decode(), "client_email": "a@b.test", "token_uri": gcs_server.url, "project_id": "teas"}
    (path := tmp_path / "key.json").write_text(json.dumps(key))
    storage = attach_context(GoogleStorage(path_to_service_key=str(path), endpoint_url=gcs_server.url))
    assert storage.create_client().project == "teas"  # It sends nothing.


@pytest.mark.parametrize("content", [None, "hunter2", '["hunter2"]', '{"private_key": "hunter2"}'])
def test_a_bad_key_file_is_named_but_not_shown(tmp_path, content):
    path = tmp_path / "key.json"
    if content:
        path.write_text(content)
    with pytest.raises(LucilleError, match=r"gcp\.pathToServiceKey, .*key\.json") as raised:
        attach_context(GoogleStorage(path_to_service_key=str(path))).start()
    assert "hunter2" not in str(raised.value).replace(str(path), "")


def test_a_key_is_required():
    with pytest.raises(ConfigError, match='"pathToServiceKey" is required'):
        GoogleStorage()


def test_a_lane_process_reads_objects_with_the_connectors_settings(gcs_server, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def upload(name, content):
        bucket.blob(name).upload_from_string(content, "application/octet-stream")

    assert_a_lane_reads_objects(f"gs://{bucket.name}/", {"gcp": {"endpointUrl": gcs_server.url}}, upload)
