"""What each run of letters in a date pattern matches, and which field it gives. Names are those of US English."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lucille.java.zones import ZONE_NAMES, time_zone

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"]
_QUARTERS = ["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"]

_CLOCK_FIELDS = {"H": "hour", "k": "clock_hour", "K": "half_day_hour", "h": "half_day_clock_hour"}
_SMALL_FIELDS = {**_CLOCK_FIELDS, "d": "day", "m": "minute", "s": "second", "w": "week"}
_YEAR_FIELDS = {"y": "year", "u": "year", "Y": "week_year"}
_LONG_FIELDS = {"n": "nanosecond", "N": "nanosecond_of_day", "A": "millisecond_of_day"}
_UNSUPPORTED = "BFWg"

_SIXTY = "[0-5][0-9]"
_HOURS = "[+-][0-9]{2}"
_OFFSETS = [
    f"{_HOURS}(?:{_SIXTY})?",
    f"{_HOURS}{_SIXTY}",
    f"{_HOURS}:{_SIXTY}",
    f"{_HOURS}{_SIXTY}(?:{_SIXTY})?",
    f"{_HOURS}:{_SIXTY}(?::{_SIXTY})?",
]
_FIXED_ZONE = f"(?:UTC|GMT|UT)?{_OFFSETS[4]}"
_AREAS = (
    "Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|Europe|Indian|Mexico|Pacific|US"
)
_REGION = f"(?:{_AREAS})(?:/[A-Z][A-Za-z_]*(?:-[A-Za-z]+)*){{1,2}}(?:(?<=GMT)[+-]?[0-9]{{1,2}})?"
_ONE_WORD_ZONE = "[A-Z][A-Za-z]*(?:[0-9][A-Z]{3})?"


class Element(NamedTuple):
    """A part of a pattern that gives a field. `convert` raises ValueError for a text that is no such value."""

    field: str
    regex: str
    convert: Callable[[str], Any] = int
    digits: tuple[int, int] | None = None
    """For a number, its least and greatest width."""


def element(letter: str, count: int) -> Element:
    """The element for a run of one letter. Raises ValueError for letters that mean nothing."""
    if letter in _UNSUPPORTED:
        raise ValueError(f'the letter "{letter}" is not supported')
    if found := _number(letter, count) or _name(letter, count) or _zone(letter, count):
        return found
    raise ValueError(f"\"{letter * count}\" has no meaning; put text in single quotes, as in yyyy-MM-dd'T'HH:mm")


def _number(letter: str, count: int) -> Element | None:
    def number(field: str, most: int, convert: Callable[[str], int] = int) -> Element:
        return Element(field, f"[0-9]{{{count},{most}}}", convert, (count, most))

    if letter in _YEAR_FIELDS and count == 2:
        return number(_YEAR_FIELDS[letter], 2, lambda digits: 2000 + int(digits))
    if letter in _YEAR_FIELDS and count < 20:
        return number(_YEAR_FIELDS[letter], 19, _full_year if count < 4 else _exactly(count))
    if letter in _LONG_FIELDS and count < 20:
        return number(_LONG_FIELDS[letter], 19)
    if letter == "S" and count < 10:
        return number("nanosecond", count, lambda digits: int(digits.ljust(9, "0")))
    if letter == "D" and count < 4:
        return number("day_of_year", 19 if count == 1 else 3)
    if (letter, count) in (("e", 1), ("e", 2), ("c", 1)):
        return number("weekday", count)
    field = {**_SMALL_FIELDS, "M": "month", "L": "month", "Q": "quarter", "q": "quarter"}.get(letter)
    return number(field, 19 if count == 1 and letter != "w" else 2) if field and count < 3 else None


def _full_year(digits: str) -> int:
    """The year that three or more digits give. It refuses `24`, which hardly means the year 24."""
    if len(digits) < 3:
        raise ValueError
    return int(digits)


def _exactly(width: int) -> Callable[[str], int]:
    """A converter for a year of at most `width` digits.

    Java takes all the digits of a year, and then refuses it if there are too many.
    """

    def convert(digits: str) -> int:
        if len(digits) > width:
            raise ValueError
        return int(digits)

    return convert


def _name(letter: str, count: int) -> Element | None:
    def names(field: str, short: Sequence[str], full: Sequence[str], narrow: Sequence[str]) -> Element:
        spellings = full if count == 4 else narrow if count == 5 else short
        numbers = {name: number for number, name in enumerate(spellings, start=1)}
        return Element(field, "|".join(numbers), numbers.__getitem__)

    if count > 5 or (letter == "a" and count > 1) or (letter == "c" and count == 2):
        return None
    if letter in "MLEec":
        field, full = ("month", MONTHS) if letter in "ML" else ("weekday", _WEEKDAYS)
        return names(field, [name[:3] for name in full], full, [name[0] for name in full])
    if letter in "Qq":
        return names("quarter", ["Q1", "Q2", "Q3", "Q4"], _QUARTERS, "1234")
    if letter == "G":
        return names("era", ["AD"], ["Anno Domini"], "A")
    return names("half_day", ["AM", "PM"], [], []) if letter == "a" else None


def _zone(letter: str, count: int) -> Element | None:
    if (letter == "X" and count < 6) or (letter, count) == ("Z", 5):
        return Element("offset", f"Z|{_OFFSETS[count - 1]}", time_zone)
    if (letter == "x" and count < 6) or (letter == "Z" and count < 4):
        return Element("offset", _OFFSETS[count - 1 if letter == "x" else 1], time_zone)
    if (letter, count) in (("O", 4), ("Z", 4)):
        return Element("offset", f"GMT(?:{_OFFSETS[4]}|(?![+-]))", time_zone)
    if (letter, count) == ("O", 1):
        offset = f"[+-][0-9]{{1,2}}(?::{_SIXTY}){{0,2}}"
        return Element("offset", f"GMT(?:{offset}|(?![+-]))", lambda text: time_zone(re.sub(r"\b(\d):", r"0\1:", text)))
    if (letter, count) == ("V", 2):
        return Element("zone", f"{_FIXED_ZONE}|{_REGION}|{_ONE_WORD_ZONE}", time_zone)
    if (letter == "z" and count < 5) or (letter == "v" and count in (1, 4)):
        known = sorted((name for name in ZONE_NAMES if (" " in name) == (count == 4)), key=len, reverse=True)
        regions = {name: ZONE_NAMES[name] for name in known}
        regex = f"{_FIXED_ZONE}|{_REGION}|(?:{'|'.join(known)})(?![0-9A-Za-z])|{_ONE_WORD_ZONE}"
        return Element("zone", regex, lambda text: time_zone(regions.get(text, text)))
    return None
