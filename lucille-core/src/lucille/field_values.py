"""Reading a field's value as a given type, with Java Lucille's leniency."""

import base64
import contextlib
import math
import re
from datetime import UTC, datetime
from typing import Any

from lucille.java import trim

_CONTAINERS = frozenset({dict, list})
# Python's own parsers also take 1_000, "inf" and "nan".
_INTEGER = re.compile(r"[-+]?\d{1,4000}")
_NUMBER = re.compile(r"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|NaN|Infinity)")


def copy_value(value: Any) -> Any:
    """A copy that shares no list or dict with the original."""
    if isinstance(value, list):
        return value.copy() if _CONTAINERS.isdisjoint(map(type, value)) else [copy_value(item) for item in value]
    if isinstance(value, dict):
        if _CONTAINERS.isdisjoint(map(type, value.values())):
            return value.copy()
        return {key: copy_value(item) for key, item in value.items()}
    return value


def are_same(old: Any, new: Any) -> bool:
    """Whether two values are the same.

    Unlike `==`, it tells 1 from 1.0 and from true, and copes with NaN and with arrays.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(are_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(are_same, old, new))
    return old is new or (old == new if isinstance(old, str | bytes | datetime) else repr(old) == repr(new))


def as_float(value: object) -> float:
    if isinstance(value, str):
        return float(text) if _NUMBER.fullmatch(text := trim(value)) else 0.0
    if not isinstance(value, int | float):
        return 0.0
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def as_int(value: object) -> int:
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str) and _INTEGER.fullmatch(text := trim(value)):
        return int(text)
    number = as_float(value)
    return int(number) if math.isfinite(number) else 0


def as_bool(value: object) -> bool:
    return trim(value) == "true" if isinstance(value, str) else isinstance(value, int) and value != 0


def as_bytes(value: object) -> bytes | None:
    """Bytes as they are, and base64 text decoded, since that is how bytes look after crossing JSON."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if not isinstance(value, str):
        return None
    groups = value.split()
    try:
        return None if any(len(group) % 4 for group in groups) else base64.b64decode("".join(groups), validate=True)
    except ValueError:
        return None


def as_datetime(value: object) -> datetime:
    moment = value
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(value)
    if not isinstance(moment, datetime) or (isinstance(value, str) and moment.tzinfo is None):
        raise ValueError(f"{value!r} is not an instant such as 2024-03-09T14:05:00Z")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
