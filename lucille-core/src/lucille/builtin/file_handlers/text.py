"""Reads a stream as text, a bounded piece at a time."""

import io
import sys
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from lucille import LucilleError, decode_pieces

MAX_RECORD_CHARS = 64 * 2**20
"""The longest line, cell or JSON record."""
_CHUNK_BYTES = 2**16


class LongLine(NamedTuple):
    """Stands for a line that was passed over, as it is past a limit."""

    problem: str
    quotes: int
    """How many `"` it holds, which tells a CSV reader whether the row goes on in the next line."""


def wrong_encoding(encoding: str) -> str:
    return f'it is not {encoding} text: set "encoding" to the one that it has, such as windows-1252 or utf-16'


def too_long() -> str:
    return f"it is longer than the limit of {MAX_RECORD_CHARS:,} characters"


def read_pieces(stream: BinaryIO, limit: int = sys.maxsize) -> Iterator[bytes]:
    while limit > 0 and (piece := stream.read(min(limit, _CHUNK_BYTES))):
        limit -= len(piece)
        yield piece


def decode_chunks(pieces: Iterable[bytes], encoding: str, *, is_start: bool = True) -> Iterator[str]:
    """The text in pieces, without its byte-order mark, and with every line end as LF."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        for position, text in enumerate(decode_pieces(pieces, encoding)):
            if is_start and position == 0 and "\0" in text[:2]:  # UTF-16 without a mark is valid UTF-8.
                raise LucilleError(wrong_encoding(encoding))
            if chunk := line_ends.decode(text):
                yield chunk
    except UnicodeError:
        raise LucilleError(wrong_encoding(encoding)) from None
    if chunk := line_ends.decode("", final=True):
        yield chunk


def whole_lines(chunks: Iterable[str]) -> Iterator[str | LongLine]:
    """The same text, in pieces that end where a line does. Only a piece's first line may be longer than a chunk."""
    unfinished: list[str] = []
    length = quotes = 0
    for chunk in chunks:
        if end := chunk.rfind("\n") + 1:
            first_end = chunk.index("\n")
            if length + first_end > MAX_RECORD_CHARS:
                yield LongLine(too_long(), quotes + _count_quotes([*unfinished, chunk[:first_end]]))
                block = chunk[first_end + 1 : end]
            else:
                block = "".join([*unfinished, chunk[:end]])
            unfinished, length, quotes = [], 0, 0
            if block:
                yield block
        unfinished.append(chunk[end:])
        length += len(chunk) - end
        if length > MAX_RECORD_CHARS:
            unfinished, quotes = [], quotes + _count_quotes(unfinished)
    if length > MAX_RECORD_CHARS:
        yield LongLine(too_long(), quotes)
    elif length:
        yield "".join(unfinished)


def _count_quotes(pieces: list[str]) -> int:
    return sum(piece.count('"') for piece in pieces)
