"""Runs one SQL statement for many rows at once.

A statement for each row is slow: sqlite3 gives up the GIL at each step, and a server is a round trip away.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

ROWS_A_STATEMENT = 1024


class Sql(Protocol):
    """A transaction. Statements are those that SQLite and PostgreSQL both understand, with `?` for parameters."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Iterable[tuple[Any, ...]]: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


def _in_groups(things: list[T]) -> Iterator[list[T]]:
    """Cuts a list into groups whose sizes are powers of two, so that few statements are compiled, and kept."""
    start = 0
    while left := len(things) - start:
        size = min(ROWS_A_STATEMENT, 1 << left.bit_length() - 1)
        yield things[start : start + size]
        start += size


def execute_for_rows(
    sql: Sql, statement: str, row: str, rows: Iterable[Sequence[Any]], *last: Any
) -> list[tuple[Any, ...]]:
    """Runs a statement in which `$rows` stands for a list of `row`, such as `(?, ?)`. `last` are later parameters."""
    found: list[tuple[Any, ...]] = []
    for group in _in_groups(list(rows)):
        found += sql.execute(statement.replace("$rows", ",".join([row] * len(group))), [*chain(*group), *last])
    return found


def execute_for_values(sql: Sql, statement: str, values: Iterable[Any], *last: Any) -> list[tuple[Any, ...]]:
    """Runs a statement in which `IN ($rows)` stands for a list of single values. `last` are later parameters."""
    return execute_for_rows(sql, statement, "?", zip(values), *last)
