"""The storage for Amazon S3."""

import re
import shutil
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, BinaryIO, ClassVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from pydantic import SecretStr

from lucille import BucketStorage, ConfigError, FileInfo

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


class S3Storage(BucketStorage):
    """Serves `s3://bucket/key`, from Amazon S3 or a server that speaks its protocol.

    Without keys or a region, boto3 finds them as usual: in the environment, a profile or the machine's role.

    Example:
        s3 { region: eu-west-1 }
    """

    schemes: ClassVar[tuple[str, ...]] = ("s3",)
    uri_form: ClassVar[str] = "s3://bucket/key"
    escaped: ClassVar[re.Pattern[str]] = re.compile(r'[\s\x00-\x1f\x7f-\x9f"%<>\\^`{|}\[\]?#]')

    access_key_id: SecretStr | None = None
    """The access key. Give both it and `secretAccessKey`, or neither."""
    secret_access_key: SecretStr | None = None
    """The access key's secret."""
    region: str | None = None
    """The buckets' region."""
    endpoint_url: str | None = None
    """The URL of a server other than Amazon's, such as MinIO."""

    def __post_init__(self) -> None:
        if (self.access_key_id is None) != (self.secret_access_key is None):
            raise ConfigError("needs both accessKeyId and secretAccessKey, or neither")
        if self.endpoint_url is not None and not self.endpoint_url.startswith(("http://", "https://")):
            raise ConfigError("must start with http:// or https://", at="endpointUrl")

    def create_client(self) -> "S3Client":
        session = boto3.Session(
            aws_access_key_id=self.access_key_id.get_secret_value() if self.access_key_id else None,
            aws_secret_access_key=self.secret_access_key.get_secret_value() if self.secret_access_key else None,
            region_name=self.region,
        )
        config = Config(
            max_pool_connections=self.concurrent_reads + 2, connect_timeout=10, retries={"mode": "standard"}
        )
        return session.client("s3", endpoint_url=self.endpoint_url, config=config)

    def start(self) -> None:
        self._client = self.create_client()

    def stop(self) -> None:
        self._client.close()

    def list_prefix(self, bucket: str, prefix: str) -> Iterator[FileInfo | str]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=bucket, Prefix=prefix, Delimiter="/", PaginationConfig={"PageSize": self.max_num_of_pages}
        )
        for page in pages:
            for found in page.get("Contents", []):
                modified_ns = round(found["LastModified"].timestamp() * 1e6) * 1000
                yield FileInfo("", found["Key"], found["Size"], modified_ns, tag=found.get("ETag", ""))
            yield from (folder["Prefix"] for folder in page.get("CommonPrefixes", []))

    def download(self, bucket: str, key: str, target: BinaryIO) -> str | None:
        response = self._client.get_object(Bucket=bucket, Key=key)
        with closing(response["Body"]) as body:
            shutil.copyfileobj(body, target)
        return response.get("ContentEncoding")

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        self._client.copy({"Bucket": bucket, "Key": key}, to_bucket, to_key)  # In parts, as one over 5 GB must be.

    def delete(self, bucket: str, key: str) -> None:
        self._client.delete_object(Bucket=bucket, Key=key)

    def translate_error(self, error: Exception) -> OSError | None:
        if isinstance(error, NoCredentialsError):
            return PermissionError("no AWS credentials were found: set s3.accessKeyId and s3.secretAccessKey")
        if not isinstance(error, ClientError):
            return OSError(str(error)) if isinstance(error, BotoCoreError) else None
        details, status = error.response.get("Error", {}), error.response["ResponseMetadata"]["HTTPStatusCode"]
        if details.get("Code") == "InvalidObjectState":  # Its status is 403, though the credentials are right.
            return OSError("the object is archived: restore it in S3, or leave it out with filterOptions.excludes")
        if status in (401, 403):
            return PermissionError(f"S3 refused access ({details.get('Code')}): check the credentials and their rights")
        return (FileNotFoundError if status == 404 else OSError)(f"{details.get('Message')} ({details.get('Code')})")
