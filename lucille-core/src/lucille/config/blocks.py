"""The top-level blocks that tune a run."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, SecretStr

from lucille.components.cache import CacheOptions
from lucille.components.settings import Settings, setting
from lucille.system import IS_POSIX, available_cores


def _count_lanes(threads: str) -> str:
    if threads != "auto" and not (threads.isdecimal() and 0 < int(threads) <= 1024):
        raise ValueError('must be a number from 1 to 1024, or "auto"')
    return threads


def _check_allowance(allowance: str) -> str:
    if not re.fullmatch(r"[0-9]+|[0-9]+(\.[0-9]+)? ?%", allowance):
        raise ValueError('must be a count, such as 10, or a percentage, such as "0.5%"')
    return allowance


Threads = Annotated[str, AfterValidator(_count_lanes)]


class WorkerOptions(Settings):
    """How many documents are processed side by side. A lane is one copy of the pipeline, with its own indexer."""

    threads: Threads | None = None
    """How many lanes run side by side, or `auto` for one a core. A pipeline's own `threads` wins. By default a run
    starts with one, and adds more while that helps, if every stage is stateless."""
    processes: int | None = setting(None, ge=0)
    """How many processes hold the lanes. The default is as many as lanes and cores allow; from Python it is 0, which
    keeps all in the caller's process and gives up the protection from hangs and crashes."""
    max_processing_secs: float = setting(600, gt=0)
    """The longest that one stage may take for one document, or for one call of `process_batch`."""
    exit_on_timeout: bool = False
    """Ends the run when that time is overrun, where otherwise only the document fails."""
    pipeline: str | None = None
    """The pipeline that `lucille worker` serves when it is not given one."""
    enable_heartbeat: bool = False
    """Under Kafka, writes a heartbeat file while the lanes are healthy."""
    max_retries: int | None = setting(None, ge=0)
    """Accepted for Java Lucille's configs. A document that kills its lane is always found and failed."""

    def lanes(self, threads: str | None = None) -> int:
        """How many lanes a pipeline starts with, given its own `threads`."""
        threads = threads or self.threads or "1"
        return available_cores() if threads == "auto" else int(threads)

    def processes_for(self, lanes: int, *, isolate: bool = True) -> int:
        """How many processes to start for the lanes. Without `isolate`, the default is none."""
        if self.processes is not None:
            return min(self.processes, lanes)
        return min(available_cores(), lanes) if isolate and IS_POSIX else 0


class RunnerOptions(Settings):
    """Settings of the run as a whole: time limits, allowed failures, and where state is kept."""

    connector_timeout: int = 86_400_000
    """Milliseconds after which a connector fails. 0 or less is no limit."""
    allowed_failures: Annotated[str, AfterValidator(_check_allowance)] = "0"
    """How many documents may fail before the exit code is 3: a count, or a percentage such as `"0.5%"`."""
    state: SecretStr = SecretStr(".lucille")
    """Where dead letters and the ledger are kept: a folder, or the URL of a database."""
    cache: CacheOptions = CacheOptions()
    """Where components keep the results of slow or paid calls, and how much of them."""
    drain_secs: float = setting(20, ge=0)
    """How long the documents in flight get to finish after a signal."""
    metrics_logging_level: str = "DEBUG"
    """Accepted for Java Lucille's configs. The summary always has the metrics."""

    def failures_allowed_among(self, documents: int) -> int:
        share = self.allowed_failures.endswith("%")
        return int(float(self.allowed_failures[:-1]) * documents / 100) if share else int(self.allowed_failures)


def _check_pending(limit: int) -> int:
    if limit == 0:
        raise ValueError("must not be 0, which would let nothing through")
    return limit


class PublisherOptions(Settings):
    """How much may be in flight between a connector and the index."""

    queue_capacity: int | None = setting(None, gt=0)
    """The most published documents in flight. The default is 10,000 (30,000 for the embedded index), or 2,500 for
    each lane if that is more."""
    max_pending_docs: Annotated[int, AfterValidator(_check_pending)] = -1
    """If positive, it takes the place of `queueCapacity`."""
    max_pending_bytes: int | None = setting(None, gt=0)
    """The most bytes of published documents in flight. The default is 32 MiB for each lane. A larger document goes
    alone."""

    def most_documents(self, lanes: int, least: int = 0) -> int:
        if self.max_pending_docs > 0:
            return self.max_pending_docs
        return self.queue_capacity or max(10_000, 2_500 * lanes, least)

    def most_bytes(self, lanes: int) -> int:
        return self.max_pending_bytes or 32 * 2**20 * lanes


class LogOptions(Settings):
    """The format of the log, and how often it reports progress."""

    seconds: float = setting(30, gt=0)
    """The time between status lines."""
    format: Literal["text", "json"] = "text"
    """How the command line writes its log."""


class ZooKeeperOptions(Settings):
    """Accepted for Java Lucille's configs. Nothing here needs ZooKeeper."""

    connect_string: str
    """Not used."""
