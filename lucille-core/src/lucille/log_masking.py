"""Keeps the secrets of the runs in progress out of Lucille's log records, whoever's handlers they go to."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lucille.url_masking import mask_urls

_scrubbers: list[Callable[[str], str]] = []
_is_muted = ContextVar("is_muted", default=False)


def masked_logger(name: str) -> logging.Logger:
    """A logger whose records are masked. A filter does not see the loggers below its own, so each needs one."""
    logger = logging.getLogger(name)
    logger.addFilter(_mask)
    return logger


@contextmanager
def masking_logs(scrub: Callable[[str], str]) -> Iterator[None]:
    """Applies `scrub` to the records of Lucille's loggers and its plugins', until the block ends."""
    for name in ["lucille", *logging.root.manager.loggerDict]:
        if name == "lucille" or name.startswith(("lucille.", "lucille_")):
            masked_logger(name)
    _scrubbers.append(scrub)
    try:
        yield
    finally:
        _scrubbers.remove(scrub)


@contextmanager
def muting_logs() -> Iterator[None]:
    """Drops what this thread logs to the masked loggers until the block ends, for work that is done a second time."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def _mask(record: logging.LogRecord) -> bool:
    if _is_muted.get():
        return False
    try:
        message = record.getMessage()
    except (TypeError, ValueError):  # A mistake in a call to the log must not fail the document.
        message = f"{record.msg} {record.args}"
    trace = record.exc_text or (logging.Formatter().formatException(record.exc_info) if record.exc_info else None)
    for scrub in _scrubbers.copy() or [mask_urls]:
        message, trace = scrub(message), trace and scrub(trace)
    record.msg, record.args, record.exc_text = message, None, trace
    return True


document_log = masked_logger("lucille.documents")
"""What happens to single documents."""
