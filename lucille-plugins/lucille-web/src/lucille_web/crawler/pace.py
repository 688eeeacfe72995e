"""How fast one host is asked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lucille import LucilleError

_SLOWDOWN_FACTOR = 3
_NEVER_SLOW_SECONDS = 0.25


class HostUnavailable(LucilleError):
    """No more requests go to this host in this crawl."""


class Pace:
    """Lets a few requests run at once: half as many when the host slows down, and one more as it recovers."""

    def __init__(self, concurrency: int, delay: float) -> None:
        self.delay = delay
        """The seconds between the end of one request and the start of the next. With a delay, none overlap."""
        self._concurrency = concurrency
        self._limit = float(concurrency)
        self._running = 0
        self._last_end = self._paused_until = float("-inf")
        self._recent_seconds: float | None = None
        self._usual_seconds = float("inf")
        self._refusal: str | None = None
        self._changed = threading.Condition()

    @property
    def limit(self) -> int:
        """How many requests may run at once now."""
        return 1 if self.delay else int(self._limit)

    @contextmanager
    def turn(self, check: Callable[[], object]) -> Iterator[None]:
        """Waits until a request may start. Raises HostUnavailable once `close` is called.

        During a pause, `check` is called every second, and may raise to end the wait.
        """
        with self._changed:
            while self._refusal is None:
                wait = max(self._paused_until, self._last_end + self.delay) - time.monotonic()
                if wait <= 0 and self._running < self.limit:
                    break
                check()
                self._changed.wait(min(wait, 1) if wait > 0 else None)
            else:
                raise HostUnavailable(self._refusal)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._last_end = time.monotonic()
                self._changed.notify_all()

    def note_answer(self, seconds: float) -> None:
        """Takes the time that the host needed to start an answer."""
        with self._changed:
            recent = seconds if self._recent_seconds is None else 0.7 * self._recent_seconds + 0.3 * seconds
            self._recent_seconds = recent
            # The usual time creeps up, so that one quick answer is not the measure for ever.
            self._usual_seconds = min(recent, self._usual_seconds * 1.02)
            if recent > max(_NEVER_SLOW_SECONDS, _SLOWDOWN_FACTOR * self._usual_seconds):
                self._limit = max(1, self._limit / 2)
            else:
                self._limit = min(self._concurrency, self._limit + 1 / self._limit)

    def back_off(self, seconds: float = 0) -> None:
        """Halves the requests at a time, and starts none for `seconds`."""
        with self._changed:
            self._limit = max(1, self._limit / 2)
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def close(self, reason: str) -> None:
        with self._changed:
            self._refusal = self._refusal or reason
            self._changed.notify_all()
