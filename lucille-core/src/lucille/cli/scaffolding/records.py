"""Reading the records of CSV and JSON files with the handlers that a run will use."""

import functools
import json
from collections.abc import Iterator
from typing import Any

from lucille.cli.scaffolding.survey import File, Kind
from lucille.components.files import FileHandler
from lucille.components.records import Rejected
from lucille.errors import LucilleError
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment

HANDLERS = {Kind.CSV: "CSVFileHandler", Kind.JSON: "JsonFileHandler"}

_ADDED = "\0"  # The name given to the fields that a handler adds, which no file has.


def read_records(file: File, encoding: str | None) -> Iterator[dict[str, Any] | Rejected]:
    """Each record's fields as the file has them. Raises LucilleError, or one of READ_ERRORS, where it breaks off."""
    has_id_column = file.kind is Kind.CSV and _has_id_column(file, encoding)
    with file.open() as stream:
        for record in _handler(file.kind, encoding).read(stream, str(file.path)):
            if isinstance(record, Rejected):
                yield _object_without_id(record) if file.kind is Kind.JSON else record
            elif file.kind is Kind.JSON:
                yield record.fields
            else:
                fields = {name: value for name, value in record.items() if name not in ("id", _ADDED)}
                if has_id_column:
                    fields["id"] = fields.pop("column_id", "")
                yield fields


def _object_without_id(record: Rejected) -> dict[str, Any] | Rejected:
    """The fields of a JSON record that was rejected for having no `id`, or else the rejection.

    The handler rejects such a record, but which fields make its id is what is to be found out.
    """
    try:
        fields = json.loads(record.content or "")
    except (ValueError, RecursionError):
        return record
    return fields if isinstance(fields, dict) and fields.get("id") in (None, "") else record


def _has_id_column(file: File, encoding: str | None) -> bool:
    with file.open() as stream:
        try:
            next(_handler(file.kind, encoding, id_field="id").read(stream, str(file.path)), None)
        except LucilleError:
            return False
    return True


@functools.cache
def _handler(kind: Kind, encoding: str | None, id_field: str | None = None) -> FileHandler:
    block: dict[str, Any] = {"class": HANDLERS[kind], "encoding": encoding or "utf-8"}
    if kind is Kind.CSV:
        block |= dict.fromkeys(("filePathField", "filenameField", "lineNumberField"), _ADDED)
        block |= {"idField": id_field} if id_field else {"idsByPath": True}
    environment = Environment()
    return Blueprint.parse(FileHandler, block, environment).build(environment)
