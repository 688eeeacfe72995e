"""Dead letters and the ledger in PostgreSQL, for jobs whose disk does not last."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from lucille import StateError
from lucille.state import Sql, StateStore
from lucille_postgres.connection import Connection, connect, parse_url

_TIMEOUT_SECONDS = 30
_CREATING = 0
"""The key of the lock under which the tables are made. A job's is its hash."""
# Within a transaction, to_regclass would go on missing a table that another session has made meanwhile.
_FIND_TABLES = "SELECT 1 FROM pg_tables WHERE tablename = 'lucille_format' AND schemaname = ANY(current_schemas(false))"
# A first run fills its tables faster than their statistics follow, and all statements are lookups by key.
_SESSION = (
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;"
    " SET jit = off; SET synchronous_commit = on"
)


class _Statements:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(_numbered(statement), parameters, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.cursor().executemany(_numbered(statement), rows)


class PostgresStore(StateStore):
    """It has one connection, which holds the job's lock. If that is lost the run ends, as another may have begun."""

    bytes_type = "BYTEA"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        try:
            self._parameters = parse_url(location)
        except ValueError as error:
            raise StateError(f"runner.state {error}") from None
        self._connection: Connection | None = None
        self._has_tables = False

    def exists(self) -> bool:
        self._has_tables = self._has_tables or bool(self.query(_FIND_TABLES, ()))
        return self._has_tables

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Sql]:
        connection = self._connected()
        with connection.transaction():
            if not self.exists():  # One session makes the tables, and the others wait for it.
                self.query("SELECT pg_advisory_xact_lock(?)", [_CREATING])
            yield _Statements(connection)

    def query(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return _Statements(self._connected()).execute(statement, parameters)

    def lock(self, job: str, holder: str) -> str | None:
        key = int(job, 16) >> 1
        if self.query("SELECT pg_try_advisory_lock(?)", [key]) == [(True,)]:
            # The server keeps 63 bytes of this name, and the end of it says where to look.
            self.query("SELECT set_config('application_name', ?, false)", [re.sub(r"(run \w{8})\S*", r"\1", holder)])
            return None
        holders = self.query(
            "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = ?",
            [key],
        )
        return next((name for (name,) in holders if name), "another run")

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connected(self) -> Connection:
        if self._connection is None:
            try:
                self._connection = connect(self._parameters, _TIMEOUT_SECONDS)
            except psycopg.Error as error:
                raise StateError(
                    f"cannot reach the state store (runner.state): {' '.join(str(error).split())}"
                ) from None
            self._connection.execute(_SESSION)
        return self._connection


def _numbered(statement: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement).encode()
