"""How much a config may ask of the loader. Each limit is listed in docs/hocon.md."""

MAX_TEXT = 2_000_000
"""Characters in a config and the files that it includes."""
MAX_BRACKETS = 25
"""Brackets open at once in one file."""
MAX_INCLUDE_DEPTH = 50
MAX_DEPTH = 64
"""Levels in the resolved config."""
MAX_CHAIN = 100
"""Substitutions that wait on one another."""
MAX_VALUES = 250_000
"""Values made while resolving; every copy by a substitution or an include counts."""
MAX_RESOLVED_TEXT = 50_000_000
"""Characters made while resolving, counted the same way."""
