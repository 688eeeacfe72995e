"""MySQL and MariaDB, through PyMySQL."""

import codecs
from collections.abc import Sequence
from datetime import date
from typing import Any

from lucille_sql.backends.base import Backend, Reader
from lucille_sql.values import UnreadableValue, decode_text, parse_json

# The protocol's codes for column types.
_TINYINT, _BIT, _JSON = 1, 16, 245
_DATES = {7, 10, 12}

_CELL_CODEC = "lucille_sql_cell"


class PyMySQL(Backend):
    def set_up(self) -> None:
        # By default the server hangs up on a reader that pauses for a minute, as it does while the index is down.
        self.connection.exec_driver_sql("SET SESSION net_write_timeout = 86400")
        # The server stores half an emoji, and PyMySQL would end the whole query over it.
        if self.driver.encoding == "utf8":
            self.driver.encoding = _CELL_CODEC

    def abandon_stream(self) -> None:
        # PyMySQL would read all the remaining rows, however long that takes, and has no public way to stop.
        if (unread := getattr(self.driver, "_result", None)) is not None:
            unread.unbuffered_active = False

    def readers(self, pieces: Sequence[str], description: Sequence[Sequence[Any]]) -> dict[int, Reader]:
        return {n: reader for n, column in enumerate(description) if (reader := self._reader(column[1], column[3]))}

    def _reader(self, kind: int, width: int) -> Reader | None:
        if kind == _TINYINT and width == 1 and self.options.tiny_int_is_boolean:
            return _boolean
        if kind == _BIT and width == 1:
            return any
        if kind in _DATES:
            return self._date
        if kind == _JSON and self.options.parse_json:
            return parse_json
        return None

    def _date(self, value: Any) -> Any:
        """Applies `zeroDateTimeBehavior`. The driver gives text for what is no date."""
        if not isinstance(value, str) or self.options.zero_dates == "text":
            return value
        if self.options.zero_dates == "exception" or not value.startswith("0000-00-00"):
            raise UnreadableValue(f"holds {value}, which is no date")
        return date.min if self.options.zero_dates == "round" else None


def _boolean(value: int) -> bool:
    if value not in (0, 1):
        raise UnreadableValue(
            f"is a TINYINT(1), which is read as a boolean, but holds {value}; "
            "add tinyInt1isBit=false to connectionString to read numbers"
        )
    return bool(value)


def _find_codec(name: str) -> codecs.CodecInfo | None:
    """Finds a UTF-8 codec that marks bad text in place of raising. A codec's name is all that PyMySQL takes."""

    def decode(data: Any, errors: str = "strict") -> tuple[str, int]:
        return decode_text(data), len(data)

    return codecs.CodecInfo(codecs.lookup("utf-8").encode, decode, name=name) if name == _CELL_CODEC else None


codecs.register(_find_codec)
