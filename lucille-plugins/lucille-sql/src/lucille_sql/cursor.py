"""The cursor with which a run reads only the rows that may have changed since the last one."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from lucille_sql.database import DatabaseError
from lucille_sql.values import BadText

DEFAULT_OVERLAP = timedelta(minutes=5)
DEFAULT_OVERLAP_COUNT = 1000

_Kind = Literal["number", "date", "text"]
_PARSERS: dict[str, Callable[[str], Any]] = {
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "float": float,
    "int": int,
    "str": str,
}
_NO_DATE = re.compile(r"-?infinity|\d{4,}-\d\d-\d\d.*|")
_UNSORTABLE_DATE = re.compile(r"\d\d?[-./]\d\d?[-./]\d{4}\b")
_WESTERNMOST_OFFSET = timedelta(hours=-12)
_UNIX_TIME_IN_2001 = 10**9
_UNIX_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)


class Cursor:
    """One run's place in the cursor column.

    The place is the highest value read that is not in the future, since rows yet to be written would fall behind such
    a value. The next run starts an overlap before it, for the rows that were written but not yet committed.
    """

    def __init__(self, overlap: timedelta | None, count: int | None, zone: tzinfo, database_clock: datetime) -> None:
        self._overlap, self._count = overlap, count
        self._now = datetime.now(UTC)
        # A date without a zone comes from the database's clock or from one in `zone`, and the slower one is safe.
        self._wall_clock = min(database_clock, self._now.astimezone(zone).replace(tzinfo=None))
        self._kind: _Kind | None = None
        self._place: Any = None
        self._recent_texts: deque[str] = deque()

    def lower_bound(self, saved: Any) -> Any:
        """The value to read from, given what `advance` returned in an earlier run. None means all rows."""
        if not isinstance(saved, dict) or saved.keys() != {"type", "value"}:
            return None
        value = _PARSERS[saved["type"]](saved["value"])
        kind = _kind_of(value)
        self._check_overlap(kind)
        if kind == "number":
            return value - self._overlap_count(value)
        if kind == "date":
            return None if self._is_future_date(value) else self._earlier_date(value)
        return value  # Other text is saved with its overlap taken off.

    def advance(self, values: Iterable[Any]) -> dict[str, str] | None:
        """Takes the column's next values in rising order, and returns the place as JSON, if there is one yet."""
        for value in values:
            kind = _kind_of(value)
            if self._kind is None:
                self._check_overlap(kind)
                self._kind = kind
            if kind is None or kind != self._kind:
                continue  # SQLite sorts text after all numbers, so a stray value could hide all later rows.
            if kind == "text":
                self._follow_text(value)
            elif not (self._is_future_date(value) if kind == "date" else self._is_future_number(value)):
                self._place = value
        return None if self._place is None else {"type": type(self._place).__name__, "value": str(self._place)}

    def _check_overlap(self, kind: _Kind | None) -> None:
        if kind == "date" and self._count:
            raise DatabaseError("cursorColumn holds dates: use cursorOverlap in place of cursorOverlapCount")
        if kind in ("number", "text") and self._overlap:
            raise DatabaseError(
                "cursorColumn holds no dates such as 2024-03-05 09:30:00: "
                "use cursorOverlapCount in place of cursorOverlap"
            )

    def _follow_text(self, text: str) -> None:
        """Keeps the place some rows behind, as nothing can be subtracted from text."""
        self._recent_texts.append(text)
        if len(self._recent_texts) > (DEFAULT_OVERLAP_COUNT if self._count is None else self._count):
            self._place = self._recent_texts.popleft()

    def _ticks_per_second(self, number: Any) -> int | None:
        """The unit in which a number is a Unix time between 2001 and now, if there is one."""
        now = self._now.timestamp()
        return next((ticks for ticks in _UNIX_TICKS_PER_SECOND if _UNIX_TIME_IN_2001 <= number / ticks <= now), None)

    def _overlap_count(self, number: Any) -> int:
        if self._count is not None:
            return self._count
        return max(DEFAULT_OVERLAP_COUNT, DEFAULT_OVERLAP.seconds * (self._ticks_per_second(number) or 0))

    def _is_future_number(self, number: Any) -> bool:
        """Whether a column of Unix times leaps past the present. A counter passes that number in small steps."""
        if self._place is None or number - self._place <= DEFAULT_OVERLAP_COUNT:
            return False
        ticks = self._ticks_per_second(self._place)
        return ticks is not None and number / ticks > self._now.timestamp()

    def _is_future_date(self, value: date | str) -> bool:
        moment = _as_datetime(value)
        return moment > (self._now if moment.tzinfo else self._wall_clock)

    def _earlier_date(self, value: date | str) -> date | str | None:
        overlap = DEFAULT_OVERLAP if self._overlap is None else self._overlap
        moment = _as_datetime(value)
        try:
            if isinstance(value, str) and (offset := moment.utcoffset()):
                # Text is compared as it is spelt, and a later row may be spelt in any other zone.
                earlier = moment - overlap - offset + _WESTERNMOST_OFFSET
            elif moment.tzinfo:
                earlier = moment - overlap
            else:
                earlier = moment - overlap - _clock_change(moment - overlap, moment)
        except OverflowError:
            return None
        if isinstance(value, str):
            # A space sorts before a T, so this bound holds for both spellings.
            return earlier.isoformat(" ")[: min(len(value), len("2024-03-05 09:30"))]
        return earlier if isinstance(value, datetime) else earlier.date()


def _kind_of(value: Any) -> _Kind | None:
    """What sort of cursor a value makes, or None for one that marks no place, such as NULL or `infinity`."""
    if value is None or isinstance(value, BadText):
        return None
    if type(value).__name__ not in _PARSERS:
        raise DatabaseError(f"cursorColumn must hold numbers, dates or text, not {type(value).__name__}")
    if isinstance(value, date):
        return "date"
    if not isinstance(value, str):
        return "number" if math.isfinite(value) else None
    if _is_iso_date(value):
        return "date"
    if _UNSORTABLE_DATE.match(value):
        raise DatabaseError(f"cursorColumn holds the text {value!r}, which does not sort by time; convert it to a date")
    return None if _NO_DATE.fullmatch(value) else "text"


def _is_iso_date(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return text[4] == text[7:8] == "-"


def _as_datetime(value: date | str) -> datetime:
    if isinstance(value, str):
        return datetime.fromisoformat(value)
    return value if isinstance(value, datetime) else datetime.combine(value, time())


def _clock_change(start: datetime, end: datetime) -> timedelta:
    """The most that any zone's clocks are moved between two local times, as in the hour that repeats in autumn.

    Every zone counts, because a column may be written in local time without `timeZone` saying so.
    """
    changes = [timedelta(0)]
    for zone in map(ZoneInfo, available_timezones()):
        before, after = zone.utcoffset(start), zone.utcoffset(end.replace(fold=1))
        if before is not None and after is not None:
            changes.append(abs(after - before))
    return max(changes)
