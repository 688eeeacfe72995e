"""The ParquetConnector."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import SecretStr

from lucille import (
    ConfigError,
    Connector,
    ConnectorError,
    Document,
    FileInfo,
    LucilleError,
    Publisher,
    ReadsFiles,
    Rejected,
    Unlisted,
)
from lucille.system import path_from_uri_path
from lucille_parquet.rows import read_documents

_REVISION = 2
"""Raise it when the same file and settings give other documents, so that sync reads the file again."""


class ParquetConnector(ReadsFiles, Connector):
    """Publishes the rows of the Parquet files under a path, on disk or in a bucket.

    It reads every file whose name ends in `parquet`. Each column becomes a field; a null or an empty list gives none.
    A row without an id fails alone, and a damaged file fails the run. `docIdPrefix` is not applied, so that the ids
    stay those that Java Lucille gives.

    Example:
        {
          class: ParquetConnector
          fsUri: "file:///"
          pathToStorage: "data/products"
          idField: sku
        }
    """

    path_to_storage: str
    """A file, or a folder to search to any depth, within `fsUri`."""
    fs_uri: str
    """`file:///`, or a bucket such as `s3a://name`, which needs that storage's plugin. After a bare `s3://`, the
    bucket is the first part of `pathToStorage`."""
    id_field: str
    """The column that holds the ids. It is not copied as a field."""
    s3_key: SecretStr | None = None
    """An S3 access key's id, used together with `s3Secret`. An `s3` block offers more settings."""
    s3_secret: SecretStr | None = None
    """That key's secret."""
    start: int = 0
    """How many rows to skip in each file."""
    limit: int = -1
    """How many rows to publish in all. A negative number means all."""
    logical_types: bool = False
    """True gives timestamps as instants, and dates and times as text. False gives their stored integers, as Java
    Lucille does."""

    def __post_init__(self) -> None:
        self._root = _locate(self.fs_uri, self.path_to_storage)
        if self._root.startswith("s3:"):
            keys = {"accessKeyId": self.s3_key, "secretAccessKey": self.s3_secret}
            pair = {name: key.get_secret_value() for name, key in keys.items() if key}
            self.storages["s3"] = (pair if len(pair) == len(keys) else {}) | self.storages.get("s3", {})

    def check(self) -> None:
        self.context.storage(self._root)

    def local_sources(self) -> list[Path]:
        return [Path(path_from_uri_path(self._root.removeprefix("file://")))] if self._root.startswith("file:") else []

    def execute(self, publisher: Publisher) -> None:
        if self.doc_id_prefix:
            self.context.log.warning('"docIdPrefix" has no effect on ParquetConnector; ParquetFileHandler applies one')
        remaining = None if self.limit < 0 else self.limit
        for file in self._files():
            if remaining == 0:
                return
            # Under a limit, which rows of a file are wanted depends on the files before it.
            version = self._version(file) if remaining is None else None
            with publisher.item(file.uri, version) as item, closing(self._read(file.uri)) as records:
                for record in islice(records, remaining if item.changed else 0):
                    publisher.publish_record(record)
                    remaining = remaining and remaining - 1
        if remaining != 0 and self.start <= 0:
            publisher.listing_complete()

    def _files(self) -> Iterator[FileInfo]:
        root, found = unquote(self._root), False
        try:
            for entry in self.context.storage(self._root).list_files(self._root, lambda folder: False):
                if isinstance(entry, Unlisted):
                    raise ConnectorError(f"cannot list {entry.uri}: {entry.reason}")
                # A bucket lists by prefix, so `data` would bring `data2/` too.
                inside = f"{unquote(entry.uri)}/".startswith(f"{root.rstrip('/')}/")
                if inside and entry.name.lower().endswith("parquet"):
                    found = True
                    yield entry
        except OSError as error:
            raise ConnectorError(f"cannot list {root}: {error.strerror or error}") from error
        if not found:
            self.context.log.warning('There is no file whose name ends in "parquet" at %s', root)

    def _read(self, uri: str) -> Generator[Document | Rejected, None, None]:
        try:
            with self.context.open(uri) as stream:
                yield from read_documents(
                    stream, uri, id_field=self.id_field, start=max(self.start, 0), logical_types=self.logical_types
                )
        except OSError as error:
            raise ConnectorError(f"cannot open {uri}: {error.strerror or error}") from error
        except LucilleError as error:
            raise ConnectorError(str(error)) from error

    def _version(self, file: FileInfo) -> str:
        return repr((file.size, file.modified_ns, file.tag, self.id_field, self.start, self.logical_types, _REVISION))


def _locate(fs_uri: str, path: str) -> str:
    """The URI of a Hadoop path: a plain one within the file system, or one with a scheme and a bucket of its own."""
    whole = re.fullmatch(r"(\w{2,}):(?://([^/]*))?(.*)", path, re.DOTALL)
    if not (location := whole or re.fullmatch(r"(\w+):(?://([^/]*))?(.*)", fs_uri)):
        raise ConfigError('must be "file:///" or a bucket, such as "s3a://name"', at="fsUri")
    scheme, bucket, path = location[1].lower(), location[2], whole[3] if whole else path
    if scheme == "file":
        return Path(os.path.abspath(path)).as_uri()  # noqa: PTH100  # It removes `..`, and leaves links alone.
    if not bucket and not whole:
        bucket, _, path = path.lstrip("/").partition("/")
    if not bucket:
        raise ConfigError(f'needs a bucket, as in "{scheme}://name"', at="pathToStorage")
    return f"{'s3' if scheme in ('s3a', 's3n') else scheme}://{bucket}/{quote(path.lstrip('/'))}"
