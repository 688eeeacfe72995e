"""Reads Markdown, plain text, source code and CSV."""

import csv
import io
import re

import webencodings

from lucille import StageError, decode_text
from lucille_documents import markdown, sheets
from lucille_documents.reading import File, Reading, damaged, parse_date

_FRONT_MATTER = re.compile(r"---[ \t]*\n([\w-]+:.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_ENTRY = re.compile(r"""^(title|author|date): *(["']?)([^\s\[{>|].*)\2 *$""", re.MULTILINE)
_UNDERLINED_TITLE = re.compile(r"\s*(\S.*)\n=+[ \t]*$", re.MULTILINE)


def decode(content: bytes, declared: str | None, default: str) -> str:
    """The text in the encoding of its byte-order mark, or else the declared one, or else the default."""
    known = webencodings.lookup(declared or "")
    try:
        text = decode_text(content, known.codec_info.name if known else default)
    except UnicodeError:
        if known:
            raise damaged(f"it is not text in {known.name}, the encoding that it declares") from None
        raise StageError(f'it is not text in {default}: set "encoding", such as windows-1252') from None
    return re.sub(r"\r\n?", "\n", text)


def read_markdown(text: str) -> Reading:
    """Keeps the text as it is. The title, author and date come from its front matter."""
    front_matter = _FRONT_MATTER.match(text)
    entries = {key: value.strip() for key, _, value in _ENTRY.findall(front_matter[1])} if front_matter else {}
    body = text[front_matter.end() :] if front_matter else text
    underlined = _UNDERLINED_TITLE.match(body)
    title = entries.get("title") or (underlined[1] if underlined else markdown.heading_title(body.lstrip()))
    return Reading(text.split("\f"), title, entries.get("author"), parse_date(entries.get("date")))


def read_source(text: str) -> Reading:
    return Reading([markdown.code(text)])


def read_csv(file: File, encoding: str) -> Reading:
    text = decode(file.content, file.charset, encoding)
    separator = max(",;\t", key=text[:10_000].count)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    except csv.Error as error:
        raise damaged(error) from None
    return Reading([markdown.join(sheets.blocks(rows))])
