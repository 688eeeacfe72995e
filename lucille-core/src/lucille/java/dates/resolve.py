"""Puts the fields that were read together. Each function raises ValueError where they are impossible or disagree."""

from collections.abc import Callable, Collection, Mapping
from datetime import date, timedelta
from typing import Any

Fields = Mapping[str, Any]

NANOSECONDS = 10**9

_HOURS = {"hour": (24, 25), "clock_hour": (24, 24), "half_day_hour": (11, 12), "half_day_clock_hour": (12, 12)}
"""For each way to write the hour: its greatest value, and the value at which it wraps to 0."""


def check_complete(fields: Collection[str]) -> None:
    """Refuses the fields of a pattern that could never give a date, which is mostly a letter in the wrong case."""
    if "week_year" in fields and "week" not in fields and "year" not in fields:
        raise ValueError("Y is the year of a week date; write yyyy for the calendar year")
    if "year" not in fields and "week_year" not in fields:
        raise ValueError("it has no year (yyyy)")
    if "week" in fields and "week_year" not in fields and "day" not in fields:
        raise ValueError("a week (w) needs the year of a week date; write YYYY")
    if "minute" in fields and "month" not in fields and _HOURS.keys().isdisjoint(fields):
        raise ValueError("mm is the minute; write MM for the month")
    if "day" in fields and not {"month", "day_of_year", "week"} & set(fields):
        raise ValueError("it has a day but no month (MM; mm is the minute)")


def has_time(fields: Collection[str]) -> bool:
    """Whether a pattern with these fields reads a time of day."""
    return not {*_HOURS, "nanosecond_of_day", "millisecond_of_day"}.isdisjoint(fields)


def resolve_date(fields: Fields) -> date:
    """The date that the fields give. Month and day default to the first."""
    if "year" in fields and "day_of_year" in fields and "day" not in fields:
        day = date(fields["year"], 1, 1) + timedelta(fields["day_of_year"] - 1)
    elif "week_year" in fields and "week" in fields and "day" not in fields:
        day = _first_sunday(fields["week_year"]) + timedelta(
            weeks=fields["week"] - 1, days=fields.get("weekday", 1) - 1
        )
    elif "year" not in fields:
        raise ValueError("no year")
    else:
        year, month = fields["year"], fields.get("month", fields.get("quarter", 1) * 3 - 2)
        day = date(year, month, fields.get("day", 1))
    for field, value in fields.items():
        if field in _OF_DATE and _OF_DATE[field](day) != value:
            raise ValueError(f"the {field} does not fit the date")
    return day


def resolve_time(fields: Fields) -> int:
    """The time of day that the fields give, in nanoseconds since midnight.

    Missing parts are 0, and 24:00 ends the day.
    """
    if "nanosecond_of_day" in fields or "millisecond_of_day" in fields:
        time = fields.get("nanosecond_of_day") or fields.get("millisecond_of_day", 0) * 10**6
    else:
        minute, second, nanosecond = fields.get("minute", 0), fields.get("second", 0), fields.get("nanosecond", 0)
        if minute > 59 or second > 59 or nanosecond >= NANOSECONDS:
            raise ValueError("no such time")
        time = ((_resolve_hour(fields) * 60 + minute) * 60 + second) * NANOSECONDS + nanosecond
    if time > 86_400 * NANOSECONDS:
        raise ValueError("no such time")
    return int(time)


def _resolve_hour(fields: Fields) -> int:
    afternoon = fields.get("half_day") == 2
    hours = set()
    for field in _HOURS.keys() & fields.keys():
        greatest, wrap = _HOURS[field]
        if fields[field] > greatest:
            raise ValueError("no such hour")
        if wrap == 12 and "half_day" not in fields:
            wrap = 24
        hours.add(fields[field] % wrap + (12 if afternoon and wrap == 12 else 0))
    hour = hours.pop() if hours else 12 * afternoon
    if hours or ("half_day" in fields and afternoon != (12 <= hour < 24)):
        raise ValueError("the hours disagree")
    return hour


def _first_sunday(year: int) -> date:
    """The Sunday that starts week 1 of a year.

    In the US, weeks start on Sunday, and week 1 is the one with 1 January.
    """
    new_year = date(year, 1, 1)
    return new_year - timedelta(new_year.isoweekday() % 7)


def _week_year(day: date) -> int:
    return (day + timedelta(6 - day.isoweekday() % 7)).year


_OF_DATE: dict[str, Callable[[date], int]] = {
    "year": lambda day: day.year,
    "month": lambda day: day.month,
    "quarter": lambda day: (day.month + 2) // 3,
    "day_of_year": lambda day: day.timetuple().tm_yday,
    "weekday": lambda day: day.isoweekday() % 7 + 1,
    "week_year": _week_year,
    "week": lambda day: (day - _first_sunday(_week_year(day))).days // 7 + 1,
}
