"""Turns the bytes of an HTML page into text."""

import codecs

import webencodings
from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding


def declared_encoding(content: bytes, content_type: str | None) -> str | None:
    """The encoding that the `Content-Type` header names or, failing that, the page's `<meta>` or XML declaration."""
    return http_content_type_encoding(content_type) or html_body_declared_encoding(content)


def decode(content: bytes, encoding: str, errors: str = "strict") -> str:
    """The text. A byte-order mark outranks `encoding`."""
    decoder = webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), errors)
    # The last character may be incomplete, as it is when FetchUri's maxSize cuts a page. A decoder holds back
    # the first bytes until it has enough of them to tell a mark.
    return decoder.decode(content, final=len(content) < len(codecs.BOM_UTF8))
