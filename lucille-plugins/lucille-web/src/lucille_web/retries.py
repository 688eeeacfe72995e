"""Trying a request again, with growing waits or the wait that the server asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import httpx

from lucille import LucilleError, is_tls_failure, retry_after

T = TypeVar("T")

TEMPORARY_STATUSES = frozenset({408, 429, *range(500, 600)})


class BadStatus(LucilleError):
    """The server answered with a status that gives no content."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        self.retry_after = retry_after(response.headers) or 0
        """The seconds that the server asked its client to wait, or 0."""
        message = f"the server answered {self.status} {httpx.codes.get_reason_phrase(self.status)}".rstrip()
        super().__init__(f"{message}, and asks to wait {self.retry_after:,.0f} s" if self.retry_after else message)


@dataclass(frozen=True)
class Retries:
    """When and how often a request is tried again. Times are in seconds."""

    count: int = 3
    first_wait: float = 0.5
    longest_wait: float = 10
    longest_retry_after: float = 120
    """A server that asks for a longer wait is not tried again."""
    statuses: frozenset[int] = TEMPORARY_STATUSES

    def call(self, request: Callable[[], T], sleep: Callable[[float], object]) -> T:
        """The result of the first attempt that succeeds. Raises the error of the last one."""
        wait = self.first_wait
        for _ in range(self.count):
            asked = 0.0
            try:
                return request()
            except BadStatus as error:
                asked = error.retry_after
                if error.status not in self.statuses or asked > self.longest_retry_after:
                    raise
            except httpx.TransportError as error:
                if is_tls_failure(error):
                    raise
            sleep(max(asked, min(wait, self.longest_wait)))
            wait *= 2
        return request()
