"""A stage's `rateLimit`: how it is written, and what the stage waits on."""

import re
from typing import Annotated

from pydantic import AfterValidator

_RATE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:/|per )\s*(\d*)\s*([a-z]+?)\s*")
_SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
}


def seconds_between_calls(rate: str) -> float:
    """The pause that a rate such as `600/m` or `5/10s` comes to. Raises ValueError."""
    match = _RATE.fullmatch(str(rate).lower())
    if match and match[3] in _SECONDS_IN:
        calls, seconds = float(match[1]), int(match[2] or 1) * _SECONDS_IN[match[3]]
        if calls and seconds:
            return seconds / calls
    raise ValueError('must be a number of calls for each s, m, h or d, such as "600/m"')


def _check_rate(rate: str) -> str:
    seconds_between_calls(rate)
    return rate


Rate = Annotated[str, AfterValidator(_check_rate)]


class RateLimiter:
    """Paces a stage's calls. This one, which a stage has without a `rateLimit`, never waits."""

    def wait(self) -> None:
        """Waits until the next call may be made. Any thread may call it."""
