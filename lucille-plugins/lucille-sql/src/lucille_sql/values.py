"""Conversion of a driver's cells to the values of fields, in the shapes that Java Lucille gives them."""

import json
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, Literal

from lucille import LucilleError
from lucille.java import as_text, format_instant

UNCHANGED = frozenset({str, int, float, bool, bytes, type(None)})

ZeroDates = Literal["text", "null", "round", "exception"]


@dataclass(frozen=True, kw_only=True)
class ValueOptions:
    """The settings and URL parameters that decide what a cell becomes."""

    zone: tzinfo = UTC
    """The zone of dates and timestamps that have none."""
    parse_json: bool = False
    tiny_int_is_boolean: bool = True
    zero_dates: ZeroDates = "text"


class UnreadableValue(LucilleError):
    """A cell cannot become a field's value, so its row fails."""


class BadText(str):
    """Text whose bytes are not valid in their encoding, with those bytes written as escapes."""

    __slots__ = ()

    def error(self) -> UnreadableValue:
        return UnreadableValue("holds bytes that are not text in the database's encoding; CAST it to read it as binary")


def decode_text(data: bytes | memoryview, encoding: str = "utf-8") -> str:
    """Decodes a cell for a driver. It never raises, as that would end the whole query."""
    try:
        return str(data, encoding)
    except UnicodeDecodeError:
        return BadText(str(data, encoding, "backslashreplace"))


def parse_json(text: str) -> Any:
    if isinstance(text, BadText):
        raise text.error()
    try:
        return json.loads(text, parse_float=lambda digits: _number(Decimal(digits)))
    except (ValueError, RecursionError) as error:
        raise UnreadableValue(f"holds JSON that cannot be parsed: {error}") from None


def field_value(value: Any, zone: tzinfo) -> Any:
    """A cell as a field's value. `zone` is that of dates and timestamps that have none. Raises UnreadableValue."""
    if type(value) in UNCHANGED:
        return value
    match value:
        case BadText():
            raise value.error()
        case Decimal():
            return _number(value)
        case datetime():
            try:
                return format_instant(
                    value if value.tzinfo else value.replace(tzinfo=zone), value.microsecond // 1000 * 10**6
                )
            except OverflowError:  # In UTC, a placeholder such as 9999-12-31 23:59 may be past the last year.
                return value.isoformat()
        case date():
            return field_value(datetime.combine(value, time()), zone)
        case timedelta():  # MySQL's TIME.
            hours, rest = divmod(abs(value), timedelta(hours=1))
            return f"{'-' if value < timedelta(0) else ''}{hours:02}:{str(rest).partition(':')[2]}"
        case bytearray() | memoryview():
            return bytes(value)
        case list():
            return [field_value(item, zone) for item in value]
        case dict():
            return value
    return str(value)


def _number(value: Decimal) -> float | int | Decimal:
    """A float, unless that would lose digits."""
    if not value.is_finite() or Decimal(repr(float(value))) == value:
        return float(value)
    is_whole = value == value.to_integral_value() and value.adjusted() < sys.int_info.default_max_str_digits
    return int(value) if is_whole else value


def id_text(value: Any) -> str:
    """A key as the database prints it: `42`, `12.50`, `2024-03-05`. Bytes are in hex."""
    match value:
        case Decimal():
            return format(value, "f")
        case bytes() | bytearray() | memoryview():
            return value.hex()
        case bool() | float():
            return as_text(value)
    return str(value)
