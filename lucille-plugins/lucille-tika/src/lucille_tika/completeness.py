"""Spots files that are cut short. Tika's PDF and Office parsers give part of the text of those, and no error."""

import re

_ZIP_END = b"PK\x05\x06"
_ZIP_TAIL = 65_557  # The end record and the longest comment.
_PDF_OBJECT = re.compile(rb"\d \d+ obj\b")


def missing_end(content: bytes) -> str | None:
    """Says what a PDF, or a file in a zip container such as Word's, lacks at its end."""
    if content.startswith(b"%PDF-"):
        # Anything may follow the last marker, such as a web page's footer, but more objects need a marker of their own.
        end = content.rfind(b"%%EOF")
        if end < 0 or _PDF_OBJECT.search(content, end):
            return "it is truncated: the PDF has no end marker"
    if content.startswith(b"PK\x03\x04") and _ZIP_END not in content[-_ZIP_TAIL:]:
        return "it is truncated: its zip container has no directory"
    return None
