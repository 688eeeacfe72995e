"""PostgreSQL, through psycopg."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Loader
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.string import TextLoader
from sqlalchemy.pool import ConnectionPoolEntry

from lucille_sql.backends.base import Backend, Reader
from lucille_sql.values import decode_text, parse_json

_TEMPORAL = {"date", "timestamp", "timestamptz"}
_NATIVE = {"bool", "bytea", "float4", "float8", "int2", "int4", "int8", "numeric", "oid"}
_UNKNOWN_TYPE = 0
"""psycopg uses the loader of this oid for every type that has none."""
_OWN_TYPES = """
    SELECT t.oid, t.typarray, t.typbasetype, t.typdelim::text
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = t.typrelid
    WHERE t.typarray <> 0 AND (c.oid IS NULL OR c.relkind = 'c') ORDER BY t.oid
"""


class Psycopg(Backend):
    @staticmethod
    def on_connect(driver: Any, entry: ConnectionPoolEntry) -> None:
        # An SQL_ASCII database holds any bytes. Asked for UTF-8, it would end a query at the first that are not.
        # Asked for Latin-1, it passes them all unchanged, and they are decoded here, cell by cell.
        if driver.info.parameter_status("client_encoding") == "SQL_ASCII":
            driver.execute("SET client_encoding TO LATIN1")
            driver.commit()
            entry.info["bytes_as_latin1"] = True

    def set_up(self) -> None:
        self._bytes_as_latin1 = self.connection.info.get("bytes_as_latin1", False)
        if not self.driver.info.parameter_status("DateStyle").startswith("ISO"):
            self.driver.execute("SET DateStyle TO ISO")  # The order of day and month in the user's SQL stays.
        text = self._text_loader()
        adapters = self.driver.adapters
        adapters.register_loader(_UNKNOWN_TYPE, text)
        for kind in psycopg.adapters.types:
            if kind.name not in _NATIVE:
                adapters.register_loader(kind.oid, _date_or_text(kind.oid) if kind.name in _TEMPORAL else text)
        self._register_arrays(text)

    def run_script(self, sql: str) -> None:
        super().run_script(sql)
        self.set_up()  # The script may have made types, or set another DateStyle.

    def to_driver(self, text: str) -> str:
        return text.encode().decode("latin-1") if self._bytes_as_latin1 else text

    def from_driver(self, label: str) -> str:
        return str(decode_text(label.encode("latin-1"))) if self._bytes_as_latin1 else label

    @contextlib.contextmanager
    def streaming(self) -> Iterator[None]:
        self.connection.exec_driver_sql("BEGIN")  # Outside a transaction, the server would copy the whole result.
        yield
        self.connection.exec_driver_sql("COMMIT")

    def readers(self, pieces: Sequence[str], description: Sequence[Sequence[Any]]) -> dict[int, Reader]:
        types = psycopg.adapters.types
        by_type: dict[int, Reader] = {types["bit"].oid: _bit_or_text}
        if self.options.parse_json:
            for name in ("json", "jsonb"):
                by_type[types[name].oid] = parse_json
                by_type[types[name].array_oid] = _parse_json_array
        return {n: by_type[column[1]] for n, column in enumerate(description) if column[1] in by_type}

    def _text_loader(self) -> type[Loader]:
        if self.driver.info.encoding == "utf-8":
            return TextLoader  # The server has checked the text.
        encoding = "utf-8" if self._bytes_as_latin1 else self.driver.info.encoding

        class CheckedText(Loader):
            def load(self, data: Any) -> str:
                return decode_text(data, encoding)

        return CheckedText

    def _register_arrays(self, text: type[Loader]) -> None:
        """Makes lists of the arrays that psycopg does not know: those of enums, domains and extensions' types."""
        adapters = self.driver.adapters
        for oid, array_oid, base_oid, delimiter in self.driver.execute(_OWN_TYPES).fetchall():
            if psycopg.adapters.types.get(oid) is None:
                TypeInfo(f"type_{oid}", oid, array_oid, delimiter=delimiter).register(self.driver)
                adapters.register_loader(oid, adapters.get_loader(base_oid, Format.TEXT) or text)


def _date_or_text(date_oid: int) -> type[Loader]:
    """A loader of dates that gives text where Python has no date, as for `infinity` or a year BC."""
    usual: Any = psycopg.adapters.get_loader(date_oid, Format.TEXT)

    class DateOrText(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = usual(date_oid, context).load

        def load(self, data: Any) -> Any:
            try:
                return self._load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    return DateOrText


def _bit_or_text(bits: str) -> bool | str:
    return bits == "1" if len(bits) == 1 else bits


def _parse_json_array(value: Any) -> Any:
    if isinstance(value, list):
        return [_parse_json_array(item) for item in value]
    return None if value is None else parse_json(value)
