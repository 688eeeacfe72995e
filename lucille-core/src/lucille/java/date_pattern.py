"""The patterns of Java's DateTimeFormatter, for reading dates."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from lucille.java.dates import resolve
from lucille.java.from_text import FromText
from lucille.java.text import format_instant
from lucille.java.zones import time_zone

_PLAIN_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_ENDS_IN_UTC = re.compile(r"(?:Z|UTC|GMT)'$")
_SMALLER_UNITS = re.compile(r"(?:[:.,][0-9]+)*")
_HALF_DAY = r"(?<![^\W\d])(?i:[ap]\.? ?m)\b|^\s*[aApP]\b|[上下]午|午[前後]"
_ZONE = r"^[\s,(\[]*(?:[-+−] ?[0-9]|[A-Z]{1,5}(?![^\W\d])|(?i:z|utc|gmt)\b)|[A-Z][a-z]+/[A-Z]|\w [Tt]ime\b"

_Convert = Callable[[str], Any]


class DatePattern(FromText):
    """A pattern such as `yyyy-MM-dd'T'HH:mm:ssXXX`. Raises ValueError if it is invalid, or could never give a date.

    Names are US English, in the letter case that Java writes. The years are 1 to 9999.

    >>> DatePattern("MMM d, yyyy h:mm a").parse("Mar 5, 2024 2:30 PM", UTC)
    '2024-03-05T14:30:00Z'
    """

    def __init__(self, source: str) -> None:
        from lucille.java.dates.parser import translate

        super().__init__(source)
        try:
            self._regex, elements = translate(source)
            resolve.check_complete([element.field for element in elements])
        except ValueError as error:
            raise ValueError(f'cannot use the date pattern "{source}": {error}') from None
        self._groups = [(element.field, element.convert) for element in elements]
        self._plain_groups = _plain_groups(self._groups)
        self._has_time = resolve.has_time([element.field for element in elements])
        self._is_utc = self._has_time and bool(_ENDS_IN_UTC.search(source))

    def parse(self, text: str, zone: tzinfo | None) -> str | None:
        """The instant in ISO 8601 and UTC, or None unless the whole text is such a date.

        `zone` serves where the text gives neither an offset nor a zone. None is the machine's.
        """
        return self._instant(self._regex.fullmatch(text), zone)

    def parse_start(self, text: str, zone: tzinfo | None) -> str | None:
        """Like `parse`, but text may follow the date, unless it would make it another instant."""
        if not (match := self._regex.match(text)) or not (instant := self._instant(match, zone)):
            return None
        rest = text[match.end() :]
        if rest[:1].isdigit():  # A number is cut short, such as a year of four digits under `yy`.
            return None
        if not self._has_time:
            return instant
        if re.search(_HALF_DAY, rest):
            return None
        groups = zip(self._groups, match.groups(), strict=True)
        if self._is_utc or any(found and field in ("offset", "zone") for (field, _), found in groups):
            return None if re.match("[-+:/][0-9A-Za-z]", rest) else instant
        rest = _SMALLER_UNITS.sub("", rest, count=1)
        if not re.search(_ZONE, rest):
            return instant
        try:
            return instant if instant == self._instant(match, time_zone(rest.strip())) else None
        except ValueError:
            return None

    def _instant(self, match: re.Match[str] | None, zone: tzinfo | None) -> str | None:
        if match is None:
            return None
        zone = UTC if self._is_utc else zone
        if self._plain_groups and None not in match.groups():
            try:
                numbers = [convert(match[group]) for group, convert in self._plain_groups]
                return _format(datetime(*numbers, tzinfo=zone), 0)  # type: ignore[misc]
            except (ValueError, OverflowError):
                pass  # It may still be a date, as with 24:00.
        fields: dict[str, Any] = {}
        try:
            for (field, convert), text in zip(self._groups, match.groups(), strict=True):
                if text is not None and fields.setdefault(field, value := convert(text)) != value:
                    return None
            day = resolve.resolve_date(fields)
            seconds, nanosecond = divmod(resolve.resolve_time(fields), resolve.NANOSECONDS)
            zone = fields.get("offset") or fields.get("zone") or zone
            local = datetime(day.year, day.month, day.day, tzinfo=zone) + timedelta(0, seconds)
            if "zone" in fields and local.replace(fold=1).tzname() in set(match.groups()) - {local.tzname()}:
                local = local.replace(fold=1)  # In the hour that repeats in autumn, `EST` is the second one.
            return _format(local, nanosecond)
        except (ValueError, OverflowError):
            return None


def _plain_groups(groups: list[tuple[str, _Convert]]) -> list[tuple[int, _Convert]]:
    """The number and converter of each group in the order of `datetime`'s arguments, if that is all that they hold."""
    by_field = {field: (number, convert) for number, (field, convert) in enumerate(groups, start=1)}
    wanted = _PLAIN_FIELDS[: len(groups)]
    is_plain = 3 <= len(groups) == len(wanted) and by_field.keys() == set(wanted)
    return [by_field[field] for field in wanted] if is_plain else []


def _format(local: datetime, nanosecond: int) -> str:
    # By way of a timestamp, since `astimezone` resolves a gap in the machine's own zone backwards.
    return format_instant(local if local.tzinfo else datetime.fromtimestamp(local.timestamp(), UTC), nanosecond)
