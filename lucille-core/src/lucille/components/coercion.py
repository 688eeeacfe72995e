"""HOCON's automatic conversions: `"100"` is a number, `yes` a boolean, `30s` a duration and `5` a string."""

import math
import re
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr

from lucille.java import as_text
from lucille.java.from_text import FromText

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_SECONDS_PER_UNIT = {
    name: seconds
    for names, seconds in [
        ("ns nano nanos nanosecond nanoseconds", 1e-9),
        ("us micro micros microsecond microseconds", 1e-6),
        ("ms milli millis millisecond milliseconds", 1e-3),
        ("s second seconds", 1),
        ("m minute minutes", 60),
        ("h hour hours", 3600),
        ("d day days", 86400),
    ]
    for name in names.split()
}


@dataclass(frozen=True)
class WrittenNumber:
    """A number with the text that the config gave for it, which a string setting keeps: `007`, `1.10`."""

    value: int | float
    text: str


def plain(value: Any) -> Any:
    """A copy of a config value in which every WrittenNumber is just its number."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, WrittenNumber) else value


def coerce(value: Any, wanted: Any) -> Any:
    """Converts a value toward an annotation. What cannot be converted is left for validation to refuse."""
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin is Annotated:
        return coerce(value, arguments[0])
    if origin in (Union, types.UnionType):
        return _to_union(value, [option for option in arguments if option is not types.NoneType])
    if origin in (list, set, frozenset, tuple, Sequence) and arguments:
        return _to_list(value, arguments[0])
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: coerce(item, arguments[1]) for key, item in value.items()}
    if origin is Literal:
        return _to_choice(plain(value), arguments)
    if isinstance(wanted, type) and issubclass(wanted, Enum):
        return _to_choice(plain(value), [member.value for member in wanted])
    if hasattr(wanted, "__pydantic_validator__"):
        return value  # A nested block converts its own settings.
    if wanted in (str, SecretStr) or (isinstance(wanted, type) and issubclass(wanted, FromText)):
        return _to_string(value)
    return _to_scalar(plain(value), wanted)


def _to_union(value: Any, options: list[Any]) -> Any:
    """Converts toward the option of the value's own shape or type, or else the first that changes it."""
    if value is None:
        return None
    kinds = [_kind(option) for option in options]
    if type(plain(value)) in kinds:
        return coerce(value, options[kinds.index(type(plain(value)))])
    if len(options) == 1:
        return coerce(value, options[0])
    for option in options:
        try:
            if (converted := coerce(value, option)) is not value:
                return converted
        except ValueError:
            continue
    return value


def _kind(wanted: Any) -> Any:
    origin = get_origin(wanted)
    return _kind(get_args(wanted)[0]) if origin is Annotated else origin or wanted


def _to_list(value: Any, element: Any) -> Any:
    # `-D paths.0=a` writes a list as an object with numbers for keys.
    if isinstance(value, dict) and value and all(str(key).isdecimal() for key in value):
        value = [value[key] for key in sorted(value, key=int)]
    return [coerce(item, element) for item in value] if isinstance(value, list | tuple) else value


def _to_choice(value: Any, choices: Sequence[Any]) -> Any:
    """Finds a choice in any letter case."""
    return next((choice for choice in choices if as_text(choice).lower() == as_text(value).lower()), value)


def _to_string(value: Any) -> Any:
    if isinstance(value, WrittenNumber):
        return value.text
    return as_text(value) if isinstance(value, bool | int | float) else value


def _to_scalar(value: Any, wanted: Any) -> Any:
    if wanted is bool:
        if not isinstance(value, bool) and not (isinstance(value, str) and value in _BOOLEANS):
            raise ValueError("must be true or false")
        return _BOOLEANS.get(value, value) if isinstance(value, str) else value
    if wanted in (int, float):
        return _to_number(value, wanted)
    if wanted is timedelta and not isinstance(value, timedelta):
        return _to_duration(value)
    return value


def _to_number(value: Any, wanted: type[int | float]) -> int | float:
    if isinstance(value, str) and re.fullmatch(_NUMBER, value):
        value = int(value) if value.lstrip("+-").isdecimal() else float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or (wanted is int and abs(value) == math.inf):
        raise ValueError("must be a number")
    if wanted is int and 0 < abs(value) < 1:  # HOCON cuts a fraction off, but 0 often turns a feature off.
        raise ValueError("must be a whole number")
    return wanted(value)


def _to_duration(value: Any) -> timedelta:
    written = re.fullmatch(rf"\s*({_NUMBER})\s*([a-z]*)\s*", as_text(value))
    if not written or (unit := written[2] or "ms") not in _SECONDS_PER_UNIT:
        raise ValueError("must be a duration, such as 500ms, 30s, 2h or 7d")
    try:
        return timedelta(seconds=float(written[1]) * _SECONDS_PER_UNIT[unit])
    except OverflowError:
        raise ValueError("is too long a duration") from None
