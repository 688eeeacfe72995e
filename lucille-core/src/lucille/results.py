"""What a run reports."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from lucille.document import Document
from lucille.errors import LucilleError


@dataclass(frozen=True)
class FailedDocument:
    """A document that did not reach the index."""

    id: str
    """Its own id. That of a child differs from the id of `document`."""
    document: Document
    """The document as it was published. Of a record that could not be read, just the id."""
    connector: str
    step: str
    """The name of the stage that failed it, or "connector" or "indexer"."""
    reason: str


@dataclass
class StageResult:
    name: str
    documents: int = 0
    """How many met its conditions."""
    errors: int = 0
    children: int = 0
    seconds: float = 0.0
    """Its time, added up over the lanes."""


@dataclass
class ConnectorResult:
    """The counts of one connector: `published + children = succeeded + failed + dropped + pending`."""

    name: str
    status: Literal["running", "success", "partial", "failure", "skipped"] = "skipped"
    published: int = 0
    children: int = 0
    succeeded: int = 0
    failed: int = 0
    dropped: int = 0
    pending: int = 0
    unchanged: int = 0
    """Documents that sync did not publish, because the index already has them."""
    deleted: int = 0
    """Documents that were deleted from the index."""
    seconds: float = 0.0
    stages: list[StageResult] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)
    """What components counted with `context.count`."""
    warnings: list[str] = field(default_factory=list)
    lanes: int | None = None
    """How many lanes it had in the end, if it ran to its end on this machine."""
    bottleneck: str | None = None
    """Which part limited a run that took a second or more, and what to try."""
    waiting_on: str | None = None
    """While it runs: the stage and the document that it has been waiting for, if there is one."""
    error: str | None = None
    """Why the connector failed."""

    def to_dict(self) -> dict[str, Any]:
        report = {**vars(self), "stages": list(map(asdict, self.stages)), "counters": dict(self.counters)}
        del report["waiting_on"]
        return report


@dataclass
class RunResult:
    """How a run went."""

    run_id: str
    connectors: list[ConnectorResult] = field(default_factory=list)
    error: str | None = None
    """Why the run failed."""
    failures: list[FailedDocument] = field(default_factory=list, repr=False)
    """The first few failed documents. All of them are dead letters."""
    problems: list[str] = field(default_factory=list)
    """Why the index may be wrong though the run finished, each with what mends it. Any makes the exit code 3."""
    allowed_failures: int = 0
    """How many failed documents `runner.allowedFailures` comes to in this run."""
    seconds: float = 0.0

    @property
    def failed(self) -> int:
        return sum(connector.failed for connector in self.connectors)

    @property
    def status(self) -> Literal["success", "partial", "failure"]:
        """The run's status: `failure` if it did not finish, `partial` if it did with a failed document or a problem."""
        if self.error is not None:
            return "failure"
        return "partial" if self.failed or self.problems else "success"

    @property
    def exit_code(self) -> int:
        if self.error is not None:
            return 1
        return 3 if self.failed > self.allowed_failures or self.problems else 0

    def raise_for_status(self) -> "RunResult":
        """Raises LucilleError unless the exit code is 0."""
        if self.exit_code:
            first = "".join(f', first "{each.id}" in {each.step}: {each.reason}' for each in self.failures[:1])
            raise LucilleError(self.error or " ".join(self.problems) or f"{self.failed} of the documents failed{first}")
        return self

    def to_dict(self) -> dict[str, Any]:
        """The report, as `lucille run --report` writes it."""
        return {
            "status": self.status,
            "runId": self.run_id,
            "error": self.error,
            "problems": self.problems,
            "seconds": self.seconds,
            "connectors": [each.to_dict() for each in self.connectors],
        }
