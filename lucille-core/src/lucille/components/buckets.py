"""The base class of storages that keep files under keys, in buckets."""

import gzip
import itertools
import posixpath
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, ClassVar, NamedTuple, cast
from urllib.parse import quote, unquote

from lucille.components.settings import setting
from lucille.components.storage import FileInfo, Storage
from lucille.errors import LucilleError

_MAX_BYTES_IN_MEMORY = 8 * 2**20
_GZIP_SUFFIXES = (".gz", ".tgz")
_GZIP_MAGIC = b"\x1f\x8b"


class _Location(NamedTuple):
    base: str
    """The URI up to and with the bucket's name."""
    bucket: str
    key: str


class BucketStorage(Storage):
    """The base class of storages that keep files under keys, in buckets.

    A subclass makes its client's calls, in the last five methods. URIs, folders, moving and `Content-Encoding` are
    handled here.
    """

    concurrent_reads: ClassVar[int] = 16
    changes_in_place: ClassVar[bool] = False  # A download is one whole version.
    uri_form: ClassVar[str]
    """How a location is written, for messages."""
    uri_base: ClassVar[re.Pattern[str]] = re.compile(r"[^:]+://(?P<bucket>[^/]+)")
    """Matches a URI up to the end of the bucket's name."""
    escaped: ClassVar[re.Pattern[str]] = re.compile(r'[\s\x00-\x1f\x7f-\x9f"%<>\\^`{|}\[\]]')
    """The characters of a key that are percent-encoded in its URI."""

    max_num_of_pages: int = setting(100, ge=1)
    """How many files one request lists. It is no limit on a listing; the name is Java's."""

    def list_files(self, uri: str, skip: Callable[[str], bool]) -> Iterator[FileInfo]:
        base, bucket, prefix = self._locate(uri)
        with self._translating_errors():
            listings = [] if uri.endswith("/") and skip(uri) else [self.list_prefix(bucket, prefix)]
            while listings:
                found = next(listings[-1], None)
                if found is None:
                    listings.pop()
                elif isinstance(found, str):
                    if not skip(self._uri(base, found)):
                        listings.append(self.list_prefix(bucket, found))
                elif not found.name.endswith("/"):  # That is a folder's placeholder.
                    found.uri = self._uri(base, found.name)
                    yield found

    def open(self, uri: str) -> BinaryIO:
        """Downloads the whole file, as a server would hang up on a reader that waits for a slow pipeline."""
        _, bucket, key = self._locate(uri)
        if not key:
            raise IsADirectoryError("it names a bucket, not a file")
        with self._translating_errors(), _new_temporary_file() as stored:
            content_encoding = self.download(bucket, key, stored)
        # Whoever reads a file that is named like a gzip file expects it to be compressed.
        if "gzip" in (content_encoding or "").lower() and not key.lower().endswith(_GZIP_SUFFIXES):
            return _decompressed(stored)
        return stored

    def move(self, uri: str, folder: str) -> None:
        """Moves a file below a folder, where it keeps its whole key.

        If a file is there already, this one gets a number.
        """
        source, target = self._locate(uri), self._locate(folder)
        key = f"{target.key.removesuffix('/')}/{source.key}" if target.key else source.key
        if (target.bucket, key) == (source.bucket, source.key):
            raise LucilleError("it would be moved onto itself: name a folder in the bucket, or another bucket")
        with self._translating_errors():
            self.copy(source.bucket, source.key, target.bucket, self._unused_key(target.bucket, key))
            self.delete(source.bucket, source.key)

    def _unused_key(self, bucket: str, key: str) -> str:
        def keys_starting_with(prefix: str) -> Iterator[str]:
            return (found.name for found in self.list_prefix(bucket, prefix) if isinstance(found, FileInfo))

        if key not in keys_starting_with(key):
            return key
        stem, suffix = posixpath.splitext(key)
        taken = set(keys_starting_with(f"{stem} ("))
        numbered = (f"{stem} ({number}){suffix}" for number in itertools.count(2))
        return next(each for each in numbered if each not in taken)

    def _locate(self, uri: str) -> _Location:
        if not (base := self.uri_base.match(uri)):
            raise LucilleError(f"a location in this storage is written {self.uri_form}")
        return _Location(base[0], base["bucket"], unquote(uri[base.end() + 1 :]))

    def _uri(self, base: str, key: str) -> str:
        return f"{base}/{self.escaped.sub(lambda found: quote(found[0]), key)}"

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if translated := self.translate_error(error):
                raise translated from None  # The client's own message may hold a signed URL.
            raise

    def list_prefix(self, bucket: str, prefix: str) -> Iterator[FileInfo | str]:
        """Lists what is directly under a prefix, with `/` as the delimiter.

        It yields files, whose `name` is the key and whose `uri` is unset, and prefixes.
        """
        raise NotImplementedError

    def download(self, bucket: str, key: str, target: BinaryIO) -> str | None:
        """Writes the bytes as they are stored, and returns the file's `Content-Encoding`, if it has one."""
        raise NotImplementedError

    def copy(self, bucket: str, key: str, to_bucket: str, to_key: str) -> None:
        """Copies a file, and returns only once the copy is whole."""
        raise NotImplementedError

    def delete(self, bucket: str, key: str) -> None:
        raise NotImplementedError

    def translate_error(self, error: Exception) -> OSError | None:
        """The OSError to raise for an error of the client's, or None for any other."""
        raise NotImplementedError


@contextmanager
def _new_temporary_file() -> Iterator[BinaryIO]:
    """A file to fill. After the block it is open at its start, or closed if the block raised."""
    with ExitStack() as on_error:
        file = cast(BinaryIO, on_error.enter_context(tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)))
        yield file
        file.seek(0)
        on_error.pop_all()


def _decompressed(stored: BinaryIO) -> BinaryIO:
    is_gzip = stored.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
    stored.seek(0)
    if not is_gzip:  # Upload tools often put one header on every file of a folder.
        return stored
    with stored, _new_temporary_file() as content, gzip.GzipFile(fileobj=stored, mode="rb") as reader:
        try:
            shutil.copyfileobj(reader, content)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise OSError(f"it is stored with Content-Encoding gzip, but is damaged: {error}") from None
    return content
