"""A lane that is started in the middle of a run, which goes on without it if it cannot start."""

import threading
from collections.abc import Callable

from lucille.runtime.hosting.host import Death, Host, Scheduler
from lucille.runtime.protocol.messages import Claims, Failed, Ready, Report
from lucille.state.ledger.rows import Address


class LateLane:
    """Stands between a new lane and the scheduler, which hears nothing of the lane until it is ready.

    `admit` then hands its host to the scheduler, and says whether that still wants it.
    """

    def __init__(
        self, scheduler: Scheduler, create_host: Callable[[Scheduler], Host], admit: Callable[[Host], bool]
    ) -> None:
        self.has_joined = False
        self.failure: str | None = None
        """Why it could not start."""
        self._scheduler = scheduler
        self._admit = admit
        self._lock = threading.Lock()
        self._is_dismissed = False
        self._host = create_host(self)

    @property
    def is_starting(self) -> bool:
        return not (self.has_joined or self.failure or self._is_dismissed)

    def start(self) -> None:
        self._host.start()

    def report(self, report: Report) -> None:
        if isinstance(report, Ready) and not self.has_joined:
            with self._lock:
                if self.is_starting:
                    self.has_joined = self._admit(self._host)
                    self._is_dismissed = not self.has_joined
        if self.has_joined:
            self._scheduler.report(report)
        elif isinstance(report, Failed) and self.is_starting:
            self.failure = report.reason

    def claim(self, claims: Claims) -> list[Address]:
        return self._scheduler.claim(claims)

    def recover(self, death: Death) -> bool:
        if self.has_joined:
            return self._scheduler.recover(death)
        if self.is_starting:
            self.failure = f"it {death.cause}"
        return False

    def dismiss(self) -> None:
        """Tells the lane to stop, unless it has joined the run."""
        with self._lock:
            if not self.has_joined:
                self._is_dismissed = True
                self._host.stop(abandon=True)

    def end_by(self, deadline: float) -> None:
        """Waits for a dismissed lane to stop, and kills it at the deadline."""
        if not self.has_joined:
            self._host.join(deadline)
