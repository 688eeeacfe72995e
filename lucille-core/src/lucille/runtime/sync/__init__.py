"""Keeps an index equal to its source: what has changed, what is gone, and which children are stale."""
