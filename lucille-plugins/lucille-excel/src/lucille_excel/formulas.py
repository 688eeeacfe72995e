"""Finds the formulas of an `.xlsx` file that have no saved result. To calamine they are empty cells."""

import re
import zipfile
from typing import IO
from xml.etree import ElementTree

_WITHOUT_RESULT = re.compile(rb'<c r="([A-Z]+([0-9]+))"([^<>]*)><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')
_PIECE_BYTES = 2**20
_LONGEST_CELL = 2**16


def uncalculated_cells(file: IO[bytes], sheet: str) -> dict[int, str]:
    """One such cell's name for each row that has any, such as `{2: "C2"}`. Other formats give none."""
    if not zipfile.is_zipfile(file):
        return {}
    found: dict[int, str] = {}
    with zipfile.ZipFile(file) as archive:
        if (part := _sheet_part(archive, sheet)) is None:
            return {}
        with archive.open(part) as xml:
            text = b""
            while piece := xml.read(_PIECE_BYTES):
                text = text[-_LONGEST_CELL:] + piece
                for cell, row, attributes in _WITHOUT_RESULT.findall(text) if b"<f" in text else ():
                    if b't="str"' not in attributes:  # There the result is an empty text.
                        found.setdefault(int(row), cell.decode())
    return found


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """The name of the entry that holds a sheet's XML."""
    names = archive.namelist()
    if "xl/workbook.xml" not in names or "xl/_rels/workbook.xml.rels" not in names:
        return None
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for element in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        if element.get("name") == sheet:
            target = next((targets.get(value, "") for key, value in element.items() if key.endswith("}id")), "")
            part = target[1:] if target.startswith("/") else f"xl/{target}"
            return part if part in names else None
    return None
