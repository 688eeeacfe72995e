import random
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from lucille import ConfigError
from lucille.builtin.stages.random_values import RandomField
from lucille.java import format_instant

_MILLISECOND = timedelta(milliseconds=1)


class AddRandomDate(RandomField):
    """Sets a field to a random instant, such as `2021-06-30T17:04:51.208Z`.

    Example:
        { class: AddRandomDate, fieldName: published, rangeStartDate: "2020-01-01", rangeEndDate: "2025-01-01" }
    """

    stateless = True

    range_start_date: str = ""
    """The first day, as `yyyy-MM-dd` in UTC. The default is 1970-01-01."""
    range_end_date: str = ""
    """The day after the last. The default is to end at the present moment."""

    def __post_init__(self) -> None:
        self._start = _midnight(self.range_start_date or "1970-01-01", "rangeStartDate")
        end = _midnight(self.range_end_date, "rangeEndDate") if self.range_end_date else datetime.now(UTC)
        if self._start > end:
            raise ConfigError('must not be later than "rangeEndDate", which by default is now', at="rangeStartDate")
        self._milliseconds = max(1, (end - self._start) // _MILLISECOND)

    def draw(self) -> str:
        return format_instant(self._start + random.randrange(self._milliseconds) * _MILLISECOND)


def _midnight(day: str, key: str) -> datetime:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        with suppress(ValueError):
            return datetime.fromisoformat(day).replace(tzinfo=UTC)
    raise ConfigError("must be a date such as 2024-03-09, with no time", at=key)
