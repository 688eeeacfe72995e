"""The errors that Lucille raises, and that components raise to tell it what went wrong.

LucilleError
├── ConfigError
├── ConnectorError
├── IndexerError
├── SourceChanged
├── StageError
└── StateError
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

KeyPath = tuple[str | int, ...]
"""Where a value is in a config: `("pipelines", 0, "name")`."""


@dataclass(frozen=True)
class Origin:
    """Where a config value was written. A `-D` override has no line."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a config."""

    message: str
    path: KeyPath = ()
    origin: Origin | None = None
    subject: str = ""
    """What `path` starts from, such as `stage "split"`."""

    def __str__(self) -> str:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")
        if key and self.message.startswith(("is ", "must ", "needs ", "cannot ")):
            parts = [self.origin, self.subject, f'"{key}" {self.message}']
        else:
            parts = [self.origin, self.subject, key, self.message]
        return ": ".join(str(part) for part in parts if part)


class LucilleError(Exception):
    """The base of Lucille's errors. Its message is shown to the user without a traceback."""


class ConfigError(LucilleError, ValueError):
    """A config cannot be used. `problems` lists every reason.

    A component gives a message, and in `at` the key that is to blame, so that the user is shown its line.
    """

    def __init__(self, problems: str | Iterable[Problem], *, at: str | KeyPath = ()) -> None:
        path = (at,) if isinstance(at, str) else at
        self.problems = (Problem(problems, path),) if isinstance(problems, str) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ConnectorError(LucilleError):
    """A connector cannot read its source. The run fails."""


class SourceChanged(LucilleError):
    """A split's source is no longer what the split describes. Its item is read again in the next run."""

    @classmethod
    def while_reading(cls, source: str) -> Self:
        return cls(f"{source} changed while it was read, so the next run reads it again")


class StageError(LucilleError):
    """A stage cannot process a document, which fails alone; or cannot start, which fails the run.

    A `fatal` one is no document's fault, such as a refused key. It ends the run, with the rest pending.
    """

    def __init__(self, message: str = "", *, fatal: bool = False) -> None:
        super().__init__(message)
        self.fatal = fatal


class StateError(LucilleError):
    """The state store cannot be opened, locked or written."""


class IndexerError(LucilleError):
    """A whole call to the index failed.

    What follows depends on the arguments. A `fatal` error, or a `status` of 401 or 403, ends the run. A `retryable`
    one is tried again; left out, `indexer.retryableStatusCodes` decides by `status`. After any other the batch is
    halved until the document to blame fails alone.
    """

    def __init__(
        self, message: str, *, status: int | None = None, retryable: bool | None = None, fatal: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retryable = retryable
        self.fatal = fatal


class RunStopped(BaseException):
    """Raised in a connector when the run is ending early. Like KeyboardInterrupt, it passes `except Exception`."""


def describe_error(error: BaseException) -> str:
    """An exception as a reason to show to the user: Lucille's own by their message, others with their type."""
    message = str(error)
    if isinstance(error, LucilleError) and message:
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
