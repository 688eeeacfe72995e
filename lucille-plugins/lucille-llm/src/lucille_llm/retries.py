"""Tries a request to a model server again, and tells the server's faults from a document's."""

import random
import time
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

from lucille import Stage, StageError

T = TypeVar("T")

_FIRST_WAIT_SECONDS = 0.5
_LONGEST_BACKOFF_SECONDS = 30
_LONGEST_WAIT_SECONDS = 120
_LONGEST_CROWDING_SECONDS = 300


class Cause(Enum):
    """What a failed request says about who is to blame."""

    SETTINGS = auto()
    """No request can succeed, as with a refused key or a spent quota."""
    RATE = auto()
    """The server wants fewer requests."""
    OUTAGE = auto()
    """The server is down or overloaded, for now."""
    ERROR = auto()
    """The server broke down on this request, which may be its fault or the input's."""
    SLOW = auto()
    """No answer came in time, which may be the server's fault or the input's."""
    INPUT = auto()
    """The server refused this request, or gave a useless answer."""

    @classmethod
    def of_status(cls, status: int) -> "Cause":
        if status in (401, 402, 403, 404, 405, 407):
            return cls.SETTINGS
        if status == 429:
            return cls.RATE
        if status == 500:
            return cls.ERROR
        return cls.OUTAGE if status in (408, 409) or status > 500 else cls.INPUT


class RequestError(Exception):
    """One request failed. Its message is fit to show."""

    def __init__(self, message: str, cause: Cause, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


class Retrier:
    """Makes a stage's requests, from any thread, within its `rateLimit`.

    A document fails only if the server is known to work. Where that is in doubt, `probe` makes a trivial request.
    """

    def __init__(self, stage: Stage, max_retries: int, probe: Callable[[], object]) -> None:
        self._stage = stage
        self._max_retries = max_retries
        self._probe = probe
        self._last_success: float | None = None

    def call(self, request: Callable[[], T]) -> T:
        """Raises StageError, which is fatal unless the request's own content is to blame."""
        try:
            return self._call_with_retries(request)
        except RequestError as error:
            is_known_to_work = error.cause is Cause.INPUT and self._last_success is not None
            is_fatal = error.cause in (Cause.SETTINGS, Cause.RATE, Cause.OUTAGE)
            raise StageError(str(error), fatal=is_fatal or not (is_known_to_work or self._works())) from None

    def _works(self) -> bool:
        try:
            self._call_with_retries(self._probe, also_after_errors=False)
        except RequestError:
            return False
        return True

    def _call_with_retries(self, request: Callable[[], T], *, also_after_errors: bool = True) -> T:
        retried = [Cause.RATE, Cause.OUTAGE, *([Cause.ERROR] if also_after_errors else [])]
        retries, started = 0, time.monotonic()
        while True:
            self._stage.rate_limiter.wait()
            sent = time.monotonic()
            try:
                result = request()
            except RequestError as error:
                wait = error.retry_after
                if error.cause not in retried or retries >= self._max_retries or (wait or 0) > _LONGEST_WAIT_SECONDS:
                    raise
                if wait is None:
                    wait = min(_FIRST_WAIT_SECONDS * 2**retries * random.uniform(1, 1.25), _LONGEST_BACKOFF_SECONDS)
                self._stage.context.log.info("Trying again in %.1f s: %s", wait, error)
                time.sleep(wait)
                # A request that only lost its turn to the stage's other requests keeps its tries.
                others_got_through = (self._last_success or 0) > sent and sent - started < _LONGEST_CROWDING_SECONDS
                if not (error.cause is Cause.RATE and others_got_through):
                    retries += 1
            else:
                self._last_success = time.monotonic()
                return result
