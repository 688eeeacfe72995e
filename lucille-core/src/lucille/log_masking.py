"""Keeps the secrets of the runs in progress out of Lucille's log records, whoever's handlers they go to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_scrubbers: list[Callable[[str], str]] = []


def masked_logger(name: str) -> logging.Logger:
    """A filter sees only its own logger's records, not those of the loggers below it, so each needs one."""
    logger = logging.getLogger(name)
    logger.addFilter(_mask)
    return logger


@contextmanager
def masking_logs(scrub: Callable[[str], str]) -> Iterator[None]:
    masked_logger("lucille")
    _scrubbers.append(scrub)
    try:
        yield
    finally:
        _scrubbers.remove(scrub)


def _mask(record: logging.LogRecord) -> bool:
    try:
        message = record.getMessage()
    except (TypeError, ValueError):  # A mistake in a call to the log must not fail the document.
        message = f"{record.msg} {record.args}"
    trace = record.exc_text or (logging.Formatter().formatException(record.exc_info) if record.exc_info else None)
    for scrub in _scrubbers.copy():
        message, trace = scrub(message), trace and scrub(trace)
    record.msg, record.args, record.exc_text = message, None, trace
    return True


document_log = masked_logger("lucille.documents")
"""What happens to single documents."""
