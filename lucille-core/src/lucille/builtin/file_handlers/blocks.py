"""Reads a text file in blocks of whole lines, which a lane can find again without the lines before them."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from lucille import FileHandler, LucilleError
from lucille.builtin.file_handlers.text import LongLine, decode_chunks, whole_lines, wrong_encoding

LONGEST_RAW_LINE = 10**6
_find_lone_return = re.compile(rb"\r(?!\n)").search


class Block(NamedTuple):
    """Whole lines, in UTF-8."""

    data: bytes
    offset: int | None = None
    """The position of these bytes in the stream. It is None if they were converted from other bytes."""

    def text(self) -> str:
        return with_line_feeds(self.data).decode(errors="surrogatepass")


def reads_as(handler: FileHandler, base: type[FileHandler]) -> bool:
    """Whether a handler reads records as its base class does.

    A subclass that does not wants to see each record, which it would not if the lanes read them.
    """
    return type(handler).read is base.read and type(handler).read_packed is base.read_packed


def with_line_feeds(data: bytes) -> bytes:
    """The same lines, with every line end as LF."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def count_lines(data: bytes) -> int:
    """How many line ends there are, of any kind."""
    if b"\r" in data and _find_lone_return(data):
        data = with_line_feeds(data)
    return len(data) - len(data.replace(b"\n", b""))  # This takes a third of the time of `count`.


def decode_lines(data: bytes) -> list[str]:
    """The lines without their ends."""
    return [line.decode("utf-8", "surrogatepass") for line in data.splitlines()]


def read_blocks(pieces: Iterator[bytes], encoding: str) -> Iterator[Block | LongLine]:
    """Yields a file's text in blocks of whole lines.

    Raises LucilleError where the bytes are not text in that encoding.
    """
    first = next(pieces, b"")
    is_utf8 = codecs.lookup(encoding).name == "utf-8" and not first.startswith((codecs.BOM_LE, codecs.BOM_BE))
    if is_utf8 and (offset := first.rfind(b"\n") + 1):
        yield from _recoded(iter([first[:offset]]), encoding)  # Only this block can have a byte-order mark.
        yield from raw_blocks(chain([first[offset:]], pieces), offset)
    else:
        yield from _recoded(chain([first], pieces), encoding)


def raw_blocks(pieces: Iterator[bytes], offset: int) -> Iterator[Block | LongLine]:
    """The blocks of UTF-8 text from a line in its middle. They have offsets, until a very long line comes."""
    rest = b""
    for piece in pieces:
        if end := piece.rfind(b"\n") + 1:
            data, rest = b"".join([rest, memoryview(piece)[:end]]), piece[end:]
            try:
                data.decode()
            except UnicodeError:
                raise LucilleError(wrong_encoding("utf-8")) from None
            yield Block(data, offset)
            offset += len(data)
        elif len(rest := rest + piece) > LONGEST_RAW_LINE:
            break
    # With a mark of its own, the rest keeps a U+FEFF that it starts with.
    yield from _recoded(chain([codecs.BOM_UTF8 + rest], pieces), "utf-8", is_start=False)


def _recoded(pieces: Iterator[bytes], encoding: str, *, is_start: bool = True) -> Iterator[Block | LongLine]:
    for lines in whole_lines(decode_chunks(pieces, encoding, is_start=is_start)):
        yield lines if isinstance(lines, LongLine) else Block(lines.encode(errors="surrogatepass"))
