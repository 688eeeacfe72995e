import base64
import uuid

import pytest
from azure.core.exceptions import ServiceRequestError
from azure.storage.blob import BlobClient, BlobServiceClient, ContentSettings

from lucille import ConfigError, LucilleError
from lucille_azure import AzureStorage
from lucille_testing import attach_context, contracts, run_connector, run_stages
from lucille_testing.bucket_runs import assert_a_lane_reads_objects


@pytest.fixture
def container(azurite_server):
    with BlobServiceClient.from_connection_string(azurite_server.connection_string) as client:
        yield client.create_container(uuid.uuid4().hex)


@pytest.fixture
def base(container):
    """The host only goes into URIs: requests go to the connection string's endpoint."""
    return f"https://test.blob.core.windows.net/{container.container_name}/"


@pytest.fixture
def block(azurite_server):
    return {"connectionString": azurite_server.connection_string, "maxNumOfPages": 2}


class TestContract(contracts.StorageContract):
    @pytest.fixture
    def storage(self, block):
        return AzureStorage.from_config(block)

    @pytest.fixture
    def root(self, base):
        return base

    @pytest.fixture
    def put(self, container):
        return lambda name, content: container.upload_blob(name, content, overwrite=True)

    @pytest.fixture
    def put_gzip_encoded(self, container):
        headers = ContentSettings(content_encoding="gzip")
        return lambda name, content: container.upload_blob(name, content, content_settings=headers)


def test_an_archived_blob_is_reported_as_archived(container, base, block):
    container.upload_blob("old.txt", b"x").set_standard_blob_tier("Archive")
    history = run_connector({"class": "FileConnector", "paths": [base], "azure": block})
    assert "is archived: rehydrate it" in repr(history.failed)


def test_a_connector_lists_and_a_stage_fetches(container, base, block):
    container.upload_blob("my dir/café #1.txt", b"hello")
    container.upload_blob("my dir/empty/", b"")
    settings = {"class": "FileConnector", "paths": [base], "azure": block, "fileOptions": {"getFileContent": False}}
    [doc] = run_connector(settings).published
    assert doc["file_path"] == f"{base}my%20dir/café%20#1.txt"
    assert doc.get_datetime("file_creation_date") <= doc.get_datetime("file_modification_date")
    history = run_stages([{"class": "FetchFileContent", "azure": block}], [{"id": "d", "file_path": doc["file_path"]}])
    assert history.indexed[0]["file_content"] == b"hello"


def test_wrong_credentials_end_the_run_without_showing_them(azurite_server, base, caplog):
    wrong_key = base64.b64encode(b"wrong key").decode()
    block = {"connectionString": azurite_server.connection_string.replace(azurite_server.account_key, wrong_key)}
    result = run_connector({"class": "FileConnector", "paths": [base], "azure": block}).result
    assert result.status == "failure"
    assert "Azure refused access" in f"{result!r} {caplog.text}"
    assert wrong_key not in f"{result!r} {caplog.text}"


def test_a_file_stays_if_its_copy_fails(container, base, block, monkeypatch):
    container.upload_blob("a.txt", b"x")
    monkeypatch.setattr(BlobClient, "start_copy_from_url", lambda *_: {"copy_status": "failed"})
    attach_context(storage := AzureStorage.from_config(block))
    storage.start()
    with pytest.raises(OSError, match="stays where it is"):
        storage.move(f"{base}a.txt", f"{base}done")
    assert list(container.list_blob_names()) == ["a.txt"]


def test_a_web_page_is_not_taken_for_a_blob(block):
    with pytest.raises(LucilleError, match=r"is written https://<account>\.blob"):
        AzureStorage.from_config(block).open("https://www.example.test/docs/a.html")


def test_a_name_and_key_give_the_endpoint():
    client = AzureStorage(account_name="archive", account_key="a2V5").create_client()  # It sends nothing.
    assert client.url == "https://archive.blob.core.windows.net/"


def test_errors_show_no_secret():
    storage = AzureStorage(connection_string="hunter2")
    with pytest.raises(LucilleError, match="malformed") as raised:
        storage.start()
    translated = storage.translate_error(ServiceRequestError("no answer for /c?sig=hunter2&sv=1"))
    assert "hunter2" not in f"{raised.value} {translated}"


@pytest.mark.parametrize("settings", [{}, {"accountName": "a"}, {"accountName": "a;b=c", "accountKey": "a2V5"}])
def test_incomplete_credentials_are_refused(settings):
    with pytest.raises(ConfigError):
        AzureStorage.from_config(settings)


def test_a_lane_process_reads_objects_with_the_connectors_settings(container, base, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_a_lane_reads_objects(base, {"azure": block}, container.upload_blob)
