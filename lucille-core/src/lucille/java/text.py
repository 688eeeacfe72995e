"""How Java spells values as text, and what it counts as white space."""

import base64
import math
import re
import struct
from datetime import UTC, date, datetime
from decimal import Decimal

TRIMMED = "".join(map(chr, range(0x21)))
"""What Java's `trim` removes, for `str.strip`."""

_BLANK = re.compile(r"[^\S\x85\xa0\u2007\u202f]*")


def trim(text: str) -> str:
    """Strips the characters up to U+0020. Unlike `str.strip`, this takes NUL and leaves a no-break space."""
    return text.strip(TRIMMED)


def is_blank(text: str) -> bool:
    """Whether the text is empty or all white space. To Java, no-break spaces are not white space."""
    return not text or (text.isspace() and _BLANK.fullmatch(text) is not None)


def format_double(number: float) -> str:
    """A float as Java spells it: `5.0`, `19.9`, `1.0E7`, `1.25E-4`, `NaN`, `-Infinity`."""
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    shortest = float.__repr__(number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return shortest
    decimal = Decimal(shortest)
    digits = "".join(map(str, decimal.as_tuple().digits)).rstrip("0")
    return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:] or '0'}E{decimal.adjusted()}"


def to_float32(number: float) -> float:
    """Rounds to 32 bits, in the fewest digits that identify the result: 0.1, not 0.10000000149."""
    try:
        bits = struct.pack("<f", number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
    (rounded,) = struct.unpack("<f", bits)
    for digits in (6, 7, 8):
        short = float(f"{rounded:.{digits}g}")
        if struct.pack("f", short) == struct.pack("f", rounded):
            return short
    return float(f"{rounded:.9g}")


def format_instant(moment: datetime, nanosecond: int | None = None) -> str:
    """An instant as text: `2024-03-09T14:05:00Z`, with 0, 3, 6 or 9 fraction digits. A naive datetime is taken as UTC.

    `nanosecond` replaces the datetime's own fraction, for sources that are finer than a microsecond.
    """
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC)
    seconds = moment.isoformat(timespec="seconds")[:19]
    nanosecond = moment.microsecond * 1000 if nanosecond is None else nanosecond
    if not nanosecond:
        return f"{seconds}Z"
    return f"{seconds}.{f'{nanosecond:09}'.removesuffix('000').removesuffix('000')}Z"


def as_text(value: object) -> str:
    """A value as Java reads it as text: `42`, `5.0`, `true`, base64 for bytes, and "" for an object or a list."""
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case float():
            return format_double(value)
        case bytes() | bytearray():
            return base64.b64encode(value).decode("ascii")
        case datetime():
            return format_instant(value)
        case date():
            return value.isoformat()
        case dict() | list() | tuple():
            return ""
        case None:
            return "null"
    return str(value)
