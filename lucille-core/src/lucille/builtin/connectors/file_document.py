"""The document that stands for a whole file."""

import hashlib
import io
import math
import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from lucille import Document, FileInfo, LucilleError
from lucille.builtin.connectors.archives import Opener
from lucille.java import format_instant
from lucille.system import memory_limit, memory_limit_bytes

CONTENT = "file_content"

_PIECE_BYTES = 2**20
_COPIES_IN_A_RUN = 3
"""How many times its size a loaded file may take, on its way to the index."""


def describe_file(file: FileInfo, id_prefix: str) -> dict[str, Any]:
    """The fields of a file's document, without its content."""
    modified = _instant(file.modified_ns)
    fields: dict[str, Any] = {
        "id": doc_id_of(file.uri, id_prefix),
        "file_path": file.uri,
        "file_modification_date": modified,
        "file_size_bytes": file.size,
    }
    if file.created_ns is not None:
        fields["file_creation_date"] = modified if file.created_ns == file.modified_ns else _instant(file.created_ns)
    return fields


def load_content(open_file: Opener, listed_size: int, limit: int) -> bytes:
    """Reads a file whole, holding its bytes only once. Raises LucilleError for one that is too large.

    There may be more than was listed: behind a link, in a compressed file or in one that grows.
    """
    _check_size(listed_size, limit)
    with open_file() as stream:
        start = stream.read(min(listed_size, _PIECE_BYTES))
        piece = stream.read(1)
        if not piece:
            return start
        content = io.BytesIO()
        content.write(start)
        while piece:
            _check_size(content.tell() + len(piece), limit)
            content.write(piece)
            piece = stream.read(_PIECE_BYTES)
        return content.getvalue()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LucilleError(f"it has more than {limit:,} bytes: exclude it, or raise fileOptions.maxContentBytes")
    if size > _PIECE_BYTES and size * _COPIES_IN_A_RUN > (memory_limit_bytes() or math.inf):
        raise LucilleError(
            f"it is too large to load within {memory_limit()}, as a file takes up to three times its size: "
            "exclude it, or allow more memory"
        )


def location_of(doc: Document, id_prefix: str) -> str | None:
    """The path of the file or archive entry that a document stands for. A handler's record has none."""
    uri = doc.get("file_path")
    return uri if isinstance(uri, str) and doc.id == doc_id_of(uri, id_prefix) else None


def tombstone(uri: str, id_prefix: str) -> Document:
    """The document that says that a file is gone."""
    now = _instant(time.time_ns() // 1000 * 1000)
    sizes_and_dates = {"file_modification_date": now, "file_size_bytes": 0, "file_creation_date": now}
    doc = Document.wrap({"id": doc_id_of(uri, id_prefix), "file_path": uri, **sizes_and_dates, "file_expired": True})
    doc.skip()
    return doc


def doc_id_of(uri: str, prefix: str) -> str:
    return prefix + hashlib.md5(uri.encode(errors="surrogatepass"), usedforsecurity=False).hexdigest()


def explain(error: Exception) -> str:
    """An error as the reason why a file failed."""
    if isinstance(error, MemoryError):
        return f"it does not fit in {memory_limit()}"
    if isinstance(error, OSError | LucilleError):
        return getattr(error, "strerror", None) or str(error)
    return f"{type(error).__name__}: {error}"


def _instant(nanoseconds: int) -> str:
    """An instant as text, since a datetime cannot hold nanoseconds."""
    seconds, fraction = divmod(nanoseconds, 10**9)
    if not fraction:
        return f"{_whole_second(seconds)}Z"
    return f"{_whole_second(seconds)}.{str(fraction).zfill(9).removesuffix('000').removesuffix('000')}Z"


@lru_cache(256)  # A folder's files were often written together.
def _whole_second(seconds: int) -> str:
    return format_instant(datetime.fromtimestamp(seconds, UTC)).removesuffix("Z")
