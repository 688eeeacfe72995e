"""Where `context.count` adds while a stage is at work."""

from collections import Counter
from contextvars import ContextVar

batch_counters: ContextVar[Counter[str] | None] = ContextVar("batch_counters", default=None)
"""The counters of the batch in hand. They go with its receipt, so a batch that is done again counts only once."""
