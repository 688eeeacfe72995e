"""The ParquetConnector."""

import math
import os
import re
from collections.abc import Generator, Iterator
from contextlib import closing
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
    Split,
    Unlisted,
)
from lucille.system import path_from_uri_path
from lucille_parquet.rows import REVISION, Rows, read_rows
from lucille_parquet.slices import LEAST_ROWS_IN_A_RUN, slices_of


class ParquetConnector(ReadsFiles, Connector):
    """Publishes the rows of the Parquet files under a path, on disk or in a bucket.

    It reads every file whose name ends in `parquet`. Each column becomes a field; a null or an empty list gives none.
    A row without an id, or with a value that cannot be read, fails alone, and a damaged file fails the run.
    `docIdPrefix` is not applied, so that the ids stay those that Java Lucille gives.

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
        self._remaining = math.inf if self.limit < 0 else self.limit
        for file in self._files():
            if not self._remaining:
                return
            # Under a limit, which rows of a file are wanted depends on the files before it.
            version = self._version(file) if self.limit < 0 else None
            with publisher.item(file.uri, version) as item, closing(self._read(file.uri)) as batches:
                if item.changed:
                    for record in self._records(batches, publisher):
                        publisher.publish_record(record)
        if self._remaining and self.start <= 0:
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

    def _records(self, batches: Iterator[Rows], publisher: Publisher) -> Iterator[Document | Rejected | Split]:
        if publisher.smallest_split < math.inf and not 0 <= self.limit < LEAST_ROWS_IN_A_RUN:
            return slices_of(batches, self.context)
        return (record for rows in batches for record in rows.documents())

    def _read(self, uri: str) -> Generator[Rows, None, None]:
        """Yields the file's rows, as far as the limit allows."""
        try:
            with self.context.open(uri) as stream:
                for rows in read_rows(
                    stream, uri, id_field=self.id_field, start=max(self.start, 0), logical_types=self.logical_types
                ):
                    count = min(len(rows.batch), self._remaining)
                    self._remaining -= count
                    yield rows._replace(batch=rows.batch[:count])
                    if not self._remaining:
                        return
        except OSError as error:
            raise ConnectorError(f"cannot open {uri}: {error.strerror or error}") from error
        except LucilleError as error:
            raise ConnectorError(str(error)) from error

    def _version(self, file: FileInfo) -> str:
        return repr((file.size, file.modified_ns, file.tag, self.id_field, self.start, self.logical_types, REVISION))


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
