"""Reading the records of CSV and JSON files with the handlers that a run will use."""

import functools
from collections.abc import Iterator
from typing import Any

from lucille.cli.scaffolding.survey import File, Kind
from lucille.components.files import FileHandler, Rejected
from lucille.errors import LucilleError
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment

HANDLERS = {Kind.CSV: "CSVFileHandler", Kind.JSON: "JsonFileHandler"}

# The file's own `id` comes through as the document's, and the prefix keeps a record without one from being rejected.
_OWN_ID = {"idField": "id", "docIdPrefix": "_"}
_ADDED = "\0"


def read_records(file: File, encoding: str | None) -> Iterator[dict[str, Any] | Rejected]:
    """Each record's fields as the file has them. Raises LucilleError, or one of READ_ERRORS, where it breaks off."""
    with_id = file.kind is Kind.JSON or _has_id_column(file, encoding)
    with file.open() as stream:
        for record in _handler(file.kind, encoding, with_id).read(stream, str(file.path)):
            if isinstance(record, Rejected):
                yield record
                continue
            fields = record.fields
            fields.pop(_ADDED, None)
            fields["id"] = record.id[1:] if with_id else ""
            if not fields["id"] and not (with_id and file.kind is Kind.CSV):
                del fields["id"]
            yield fields


def _has_id_column(file: File, encoding: str | None) -> bool:
    with file.open() as stream:
        try:
            next(_handler(file.kind, encoding, True).read(stream, str(file.path)), None)
        except LucilleError:
            return False
    return True


@functools.cache
def _handler(kind: Kind, encoding: str | None, with_id: bool) -> FileHandler:
    block = {"class": HANDLERS[kind], "encoding": encoding or "utf-8", **(_OWN_ID if with_id else {})}
    if kind is Kind.CSV:
        block |= dict.fromkeys(("filePathField", "filenameField", "lineNumberField"), _ADDED)
    environment = Environment()
    return Blueprint.parse(FileHandler, block, environment).build(environment)
