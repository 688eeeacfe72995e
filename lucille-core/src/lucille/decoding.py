"""Turns bytes into text. A byte-order mark outranks the encoding that a setting names."""

import codecs
from collections.abc import Iterable, Iterator

import webencodings


def decode_text(data: bytes, encoding: str = "utf-8") -> str:
    """The text of some bytes, without its byte-order mark. Raises UnicodeError if they are not such text."""
    return "".join(decode_pieces([data], encoding))


def decode_pieces(pieces: Iterable[bytes], encoding: str = "utf-8") -> Iterator[str]:
    """The same as `decode_text`, for bytes that come a piece at a time."""
    codec = codecs.lookup(encoding)
    if codec.name == "utf-32":  # Its mark starts like that of UTF-16, and its own codec reads it.
        yield from codecs.iterdecode(pieces, encoding)
    else:
        yield from webencodings.iter_decode(pieces, webencodings.Encoding(codec.name, codec), errors="strict")[0]
