"""What Word, PowerPoint and Excel files have in common: how they are opened, and their metadata."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import office_oxide
from lxml import etree

from lucille import StageError
from lucille_documents.reading import Reading, damaged, parse_date

_PROPERTIES = "docProps/core.xml"
_NOTE_OF_CUT = re.compile(r"\[([^\[\]\n]* not shown . document truncated|output truncated: the document's text.*)\]")


@contextmanager
def opened(content: bytes, kind: Literal["docx", "pptx", "xlsx"]) -> Iterator[office_oxide.Document]:
    try:
        with office_oxide.Document.from_bytes(content, kind) as document:
            yield document
    except office_oxide.OfficeOxideError as error:
        raise damaged(error) from None


def check_is_whole(text: str) -> None:
    """Past its limits of nesting and size, the library puts a note in the text in place of the rest."""
    if found := _NOTE_OF_CUT.search(text):
        raise StageError(f"it cannot be read whole: {found[1]}")


def described(content: bytes, pages: list[str]) -> Reading:
    """The pages with the file's own metadata. The library would make up a title where there is none."""
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        if _PROPERTIES not in package.namelist():
            return Reading(pages)
        about = etree.fromstring(package.read(_PROPERTIES), etree.XMLParser(resolve_entities=False))
    created, modified = (parse_date(about.findtext(f"{{*}}{name}")) for name in ("created", "modified"))
    return Reading(pages, about.findtext("{*}title"), about.findtext("{*}creator"), created, modified)
