"""Readers for dates that no pattern describes, under the names of Java Lucille's classes."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, tzinfo

from lucille.java import DatePattern, format_instant

Formatter = Callable[[str, tzinfo | None], str | None]
"""Takes a text and a zone, and gives an ISO instant, or None for a text that it cannot read."""

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - format_instant takes it as UTC
_MILLISECONDS_IN_400_YEARS = 146_097 * 86_400_000


def _first_match(regex: str, date_pattern: str) -> Formatter:
    """Reads the first match of a regex, or its group if it has one, by a date pattern."""
    search, pattern = re.compile(regex, re.ASCII).search, DatePattern(date_pattern)

    def read(text: str, zone: tzinfo | None) -> str | None:
        return pattern.parse(found[found.lastindex or 0], zone) if (found := search(text)) else None

    return read


def _year_only() -> Formatter:
    pattern = DatePattern("yyyy")
    return lambda text, zone: pattern.parse(text.zfill(4), zone) if len(text) > 1 else None


def _epoch_milliseconds(text: str, zone: tzinfo | None) -> str | None:
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", text) or not -(2**63) <= int(text) < 2**63:
        return None
    # The calendar repeats every 400 years, which carries the result beyond the years that datetime has.
    cycles, milliseconds = divmod(int(text), _MILLISECONDS_IN_400_YEARS)
    instant = format_instant(_EPOCH + timedelta(milliseconds=milliseconds))
    year = int(instant[:4]) + 400 * cycles
    return f"{year:04}{instant[4:]}" if 0 <= year <= 9999 else f"{year:+05}{instant[4:]}"


FORMATTERS: dict[str, Callable[[], Formatter]] = {
    "DateMonthStrFormatter": lambda: _first_match(r"\b\w+ \d{1,2}, \d{1,4}(?!\d)", "MMMM d, y"),
    "DatePipeFormatter": lambda: _first_match(r"(?<!\d)\d{1,4}\|\d{1,2}\|\d{1,2}(?!\d)", "yyyy|M|d"),
    "DateTwoYearsFormatter": lambda: _first_match(r"(?<!\d)(\d{1,4})\W\d", "yyyy"),
    "DateYearOnlyFormatter": _year_only,
    "UnixTimestampFormatter": lambda: _epoch_milliseconds,
}
"""What makes each formatter."""
