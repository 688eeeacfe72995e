"""The storage for Azure Blob Storage."""

import re
import time
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO, ClassVar

import requests
from azure.core.exceptions import AzureError, HttpResponseError
from azure.storage.blob import BlobPrefix, BlobServiceClient, ExponentialRetry
from pydantic import SecretStr
from requests.adapters import HTTPAdapter

from lucille import BucketStorage, ConfigError, FileInfo, LucilleError, setting

MAX_COPY_SECONDS = 3600


class AzureStorage(BucketStorage):
    """Serves `https://<account>.blob.core.windows.net/container/name`, from Azure Blob Storage.

    The credentials decide which server is asked. The host in a location only becomes part of `file_path`.

    Example:
        azure { accountName: archive, accountKey: "a2V5" }
    """

    schemes: ClassVar[tuple[str, ...]] = ("https",)
    uri_form: ClassVar[str] = "https://<account>.blob.core.windows.net/container/name"
    uri_base: ClassVar[re.Pattern[str]] = re.compile(r"[^:]+://[^/]+\.blob\.[^/]+/(?P<bucket>[^/]+)")

    connection_string: SecretStr | None = None
    """The account's connection string. It wins over `accountName` and `accountKey`."""
    account_name: str | None = setting(None, pattern="^[A-Za-z0-9]+$")
    """The storage account."""
    account_key: SecretStr | None = None
    """One of the account's access keys."""

    def __post_init__(self) -> None:
        if not self.connection_string and not (self.account_name and self.account_key):
            raise ConfigError("needs connectionString, or both accountName and accountKey")

    def create_client(self) -> BlobServiceClient:
        if self.connection_string:
            connection_string = self.connection_string.get_secret_value()
        else:
            assert self.account_key is not None
            key = self.account_key.get_secret_value()
            connection_string = f"AccountName={self.account_name};AccountKey={key};EndpointSuffix=core.windows.net"
        session = requests.Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(pool_maxsize=self.concurrent_reads + 2))
        # By default the client waits 15 seconds before its first retry.
        retries = ExponentialRetry(initial_backoff=0, increment_base=2, retry_total=3, random_jitter_range=1)
        try:
            return BlobServiceClient.from_connection_string(connection_string, session=session, retry_policy=retries)
        except ValueError:
            raise LucilleError("azure.connectionString is malformed: copy it from the account's access keys") from None

    def start(self) -> None:
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def list_prefix(self, bucket: str, prefix: str) -> Iterator[FileInfo | str]:
        container = self._client.get_container_client(bucket)
        for found in container.walk_blobs(prefix or None, results_per_page=self.max_num_of_pages):
            if isinstance(found, BlobPrefix):
                yield found.name
            else:
                dates = _nanoseconds(found.last_modified), _nanoseconds(found.creation_time or found.last_modified)
                yield FileInfo("", found.name, found.size, *dates, tag=found.etag)

    def download(self, bucket: str, key: str, target: BinaryIO) -> str | None:
        download = self._client.get_blob_client(bucket, key).download_blob(decompress=False)
        download.readinto(target)
        return download.properties.content_settings.content_encoding

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        target = self._client.get_blob_client(to_bucket, to_key)
        status = target.start_copy_from_url(self._client.get_blob_client(bucket, key).url).get("copy_status")
        deadline = time.monotonic() + MAX_COPY_SECONDS
        while status == "pending" and time.monotonic() < deadline:
            time.sleep(0.5)
            status = target.get_blob_properties().copy.status
        if status != "success":
            raise OSError(f'the status of its copy is "{status}", so it stays where it is')

    def delete(self, bucket: str, key: str) -> None:
        self._client.get_blob_client(bucket, key).delete_blob()

    def translate_error(self, error: Exception) -> OSError | None:
        if not isinstance(error, AzureError):
            return None
        message = re.sub(r"sig=[^&\s]+", "sig=***", str(error.message).partition("\n")[0])
        status = error.status_code if isinstance(error, HttpResponseError) else None
        if getattr(error, "error_code", None) in ("BlobArchived", "BlobBeingRehydrated"):
            return OSError("the blob is archived: rehydrate it in Azure, or leave it out with filterOptions.excludes")
        if status in (401, 403):
            return PermissionError(f"Azure refused access: check the credentials and their rights. {message}")
        return (FileNotFoundError if status == 404 else OSError)(message)


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
