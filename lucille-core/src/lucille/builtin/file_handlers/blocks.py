"""Reads a text file in blocks of whole lines, which a lane can find again without the lines before them."""

import codecs
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from lucille import FileHandler, LucilleError, SourceChanged
from lucille.builtin.file_handlers.text import LongLine, decode_chunks, whole_lines, wrong_encoding

SPLIT_RECORDS = 900
"""A split ends with the block that brings it to this many records, or to `SPLIT_BYTES`."""
SPLIT_BYTES = 2**20
_LONGEST_RAW_LINE = 2**20


class Block(NamedTuple):
    """Whole lines, in UTF-8."""

    data: bytes
    offset: int | None = None
    """Where the stream has just these bytes, if it does."""

    def text(self) -> str:
        return with_line_feeds(self.data).decode(errors="surrogatepass")


def reads_as(handler: FileHandler, base: type[FileHandler]) -> bool:
    """False for a subclass that wants to see each record, which it would not if the lanes read them."""
    return type(handler).read is base.read and type(handler).read_packed is base.read_packed


def with_line_feeds(data: bytes) -> bytes:
    """The same lines, with every line end as LF."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def count_line_feeds(data: bytes) -> int:
    return len(data) - len(data.replace(b"\n", b""))  # This takes a third of the time of `count`.


def read_blocks(pieces: Iterator[bytes], encoding: str) -> Iterator[Block | LongLine]:
    """Raises LucilleError where the bytes are not text in that encoding."""
    first = next(pieces, b"")
    is_utf8 = codecs.lookup(encoding).name == "utf-8" and not first.startswith((codecs.BOM_LE, codecs.BOM_BE))
    if not (is_utf8 and (offset := first.rfind(b"\n") + 1)):
        yield from _recoded(chain([first], pieces), encoding)
        return
    yield from _recoded(iter([first[:offset]]), encoding)  # Only this block can have a byte-order mark.
    rest = first[offset:]
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1:
            data, rest = b"".join([rest, memoryview(piece)[:end]]), piece[end:]
            try:
                data.decode()
            except UnicodeError:
                raise LucilleError(wrong_encoding(encoding)) from None
            yield Block(data, offset)
            offset += len(data)
        elif len(rest := rest + piece) > _LONGEST_RAW_LINE:
            break
    # With a mark of its own, the rest keeps a U+FEFF that it starts with.
    yield from _recoded(chain([codecs.BOM_UTF8 + rest], pieces), encoding, is_start=False)


def _recoded(pieces: Iterator[bytes], encoding: str, *, is_start: bool = True) -> Iterator[Block | LongLine]:
    for lines in whole_lines(decode_chunks(pieces, encoding, is_start=is_start)):
        yield lines if isinstance(lines, LongLine) else Block(lines.encode(errors="surrogatepass"))


@dataclass(frozen=True)
class ByteRange:
    """A part of a local file, as it was when the connector passed over it."""

    path: str
    offset: int
    length: int
    checksum: int

    def read(self) -> bytes | None:
        """None if the file no longer has those bytes there. One that has only grown still does."""
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset)
                data = file.read(self.length)
        except FileNotFoundError:
            return None
        return data if len(data) == self.length and zlib.crc32(data) == self.checksum else None


def locate(blocks: Sequence[Block], path: str | None) -> ByteRange | bytes:
    """Where a lane finds some consecutive blocks: in the file at `path` if it can, or else in the result itself."""
    if path is None or (offset := blocks[0].offset) is None or blocks[-1].offset is None:
        return b"".join(block.data for block in blocks)
    checksum = 0
    for block in blocks:
        checksum = zlib.crc32(block.data, checksum)
    return ByteRange(path, offset, sum(len(block.data) for block in blocks), checksum)


def text_at(location: ByteRange | bytes, source: str) -> str:
    """The reverse of `locate`. Raises SourceChanged."""
    if (data := location if isinstance(location, bytes) else location.read()) is None:
        raise SourceChanged(f"{source} changed while it was read, so the next run reads it again")
    return Block(data).text()
