"""The storage for Google Cloud Storage."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO, ClassVar

from google.api_core.exceptions import GoogleAPIError
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError, InvalidOperation, RefreshError
from google.cloud.storage import Client  # type: ignore[import-untyped]
from google.cloud.storage.exceptions import DataCorruption  # type: ignore[import-untyped]

from lucille import BucketStorage, ConfigError, FileInfo, LucilleError


class GoogleStorage(BucketStorage):
    """Serves `gs://bucket/name`, from Google Cloud Storage.

    Example:
        gcp { pathToServiceKey: "secrets/service-account.json" }
    """

    schemes: ClassVar[tuple[str, ...]] = ("gs",)
    uri_form: ClassVar[str] = "gs://bucket/name"
    concurrent_reads: ClassVar[int] = 8  # The client keeps ten connections.

    path_to_service_key: str | None = None
    """A service account's JSON key file. It is required, except with `endpointUrl`."""
    endpoint_url: str | None = None
    """The URL of a server other than Google's, such as an emulator. Without a key, requests are anonymous."""

    def __post_init__(self) -> None:
        if self.path_to_service_key is None and self.endpoint_url is None:
            raise ConfigError("is required", at="pathToServiceKey")
        if self.endpoint_url is not None and not self.endpoint_url.startswith(("http://", "https://")):
            raise ConfigError("must start with http:// or https://", at="endpointUrl")

    def create_client(self) -> Client:
        options = {"api_endpoint": self.endpoint_url} if self.endpoint_url else None
        if (path := self.path_to_service_key) is None:
            anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
            return Client(project=None, credentials=anonymous, client_options=options)
        try:
            return Client.from_service_account_info(json.loads(self.context.read_text(path)), client_options=options)
        except OSError as error:
            raise LucilleError(f"cannot read gcp.pathToServiceKey, {path}: {error.strerror}") from None
        except (ValueError, AttributeError, TypeError):
            raise LucilleError(f"gcp.pathToServiceKey, {path}, is not a service account's JSON key") from None

    def start(self) -> None:
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def list_prefix(self, bucket: str, prefix: str) -> Iterator[FileInfo | str]:
        for page in self._client.list_blobs(
            bucket, prefix=prefix, delimiter="/", page_size=self.max_num_of_pages
        ).pages:
            for blob in page:
                dates = _nanoseconds(blob.updated), _nanoseconds(blob.time_created)
                yield FileInfo("", blob.name, blob.size, *dates, tag=f"{blob.generation}:{blob.crc32c}")
            yield from page.prefixes

    def download(self, bucket: str, key: str, target: BinaryIO) -> str | None:
        blob = self._client.bucket(bucket).blob(key)
        blob.download_to_file(target, raw_download=True)
        content_encoding: str | None = blob.content_encoding
        return content_encoding

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        source, target = self._client.bucket(bucket).blob(key), self._client.bucket(to_bucket).blob(to_key)
        token, _, _ = target.rewrite(source)
        while token:  # A large file takes several calls.
            token, _, _ = target.rewrite(source, token=token)

    def delete(self, bucket: str, key: str) -> None:
        self._client.bucket(bucket).delete_blob(key)

    def translate_error(self, error: Exception) -> OSError | None:
        if not isinstance(error, GoogleAPIError | GoogleAuthError | DataCorruption):
            return None
        status = getattr(error, "code", None)
        # On a 401 the client renews its token, so that a refusal may show as a failure to renew.
        if status in (401, 403) or isinstance(error, RefreshError | InvalidOperation):
            return PermissionError(f"Google refused access: check the service key and its rights. {error}")
        return FileNotFoundError("there is no such file or bucket") if status == 404 else OSError(str(error))


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
