"""Conversion of a result's rows to the fields of documents."""

from collections.abc import Collection
from typing import Any

from lucille import RESERVED_FIELDS, Document
from lucille_sql.database import DatabaseError, Result, Row


class FieldMaker:
    """A converter of rows that names each field by its column's label in lower case.

    Columns that share a label make a list.
    """

    def __init__(self, result: Result, labels: list[str], ignored: Collection[str] = ()) -> None:
        self._value = result.value
        self._columns = [(n, name) for n, name in enumerate(map(str.lower, labels)) if name not in ignored]
        self.names = {name for _, name in self._columns}

    def refuse_reserved_names(self, remedy: str) -> None:
        for _, name in self._columns:
            if name in RESERVED_FIELDS or not name:
                raise DatabaseError(f'a column cannot become the field "{name}", which is reserved; {remedy}')

    def add_fields(self, fields: dict[str, Any], row: Row) -> dict[str, Any]:
        """Adds the row's cells to `fields`, and returns it. Raises UnreadableValue."""
        for position, name in self._columns:
            if (value := self._value(row, position)) is None:
                continue
            if name in fields:
                both = Document("both", value=fields[name])
                both.merge_field("value", value)
                value = both["value"]
            fields[name] = value
        return fields
