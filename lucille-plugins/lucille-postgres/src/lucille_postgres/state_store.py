"""Dead letters and the ledger in PostgreSQL, for jobs whose disk does not last."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg

from lucille import StateError
from lucille.provisional import Sql, StateStore
from lucille_postgres.connection import Connection, connect, parse_url

_TIMEOUT_SECONDS = 30
_CREATING = 0
"""The key of the lock under which the tables are made. A job's is its hash."""
# Within a transaction, to_regclass would go on missing a table that another session has made meanwhile.
_FIND_TABLES = "SELECT 1 FROM pg_tables WHERE tablename = 'lucille_format' AND schemaname = ANY(current_schemas(false))"
# A first run fills its tables faster than their statistics follow, and all statements are lookups by key.
_SETTINGS = [
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_hashjoin = off",
    "enable_mergejoin = off",
    "jit = off",
    "synchronous_commit = on",
]


class _Statements:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(_numbered(statement), parameters, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.cursor().executemany(_numbered(statement), rows)


class PostgresStore(StateStore):
    """The state store in a PostgreSQL database.

    Its connection holds the job's lock. If that is lost the run ends, as another may have begun. Behind a pooler such
    as PgBouncer nothing outlasts a transaction, so a second connection keeps one open for the lock.
    """

    bytes_type = "BYTEA"

    def __init__(self, location: str) -> None:
        super().__init__(location)
        try:
            self._parameters = parse_url(location)
        except ValueError as error:
            raise StateError(f"runner.state {error}") from None
        self._connection: Connection | None = None
        self._locker: Connection | None = None
        self._is_pooled = False
        self._has_tables = False

    def exists(self) -> bool:
        self._has_tables = self._has_tables or bool(self.query(_FIND_TABLES, ()))
        return self._has_tables

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Sql]:
        if self._locker is not None:
            self._locker.execute("SELECT 1")  # This raises if the lock was lost.
        with self._begin() as sql:
            if not self.exists():  # One session makes the tables, and the others wait for it.
                sql.execute("SELECT pg_advisory_xact_lock(?)", [_CREATING])
            yield sql

    def query(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        connection = self._connected()
        if not self._is_pooled:
            return _Statements(connection).execute(statement, parameters)
        with self._begin() as sql:
            return sql.execute(statement, parameters)

    def lock(self, job: str, holder: str) -> str | None:
        key = int(job, 16) >> 1
        sql, take = _Statements(self._connected()), "pg_try_advisory_lock"
        if self._is_pooled:
            self._locker = self._connect()
            self._locker.execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
            sql, take = _Statements(self._locker), "pg_try_advisory_xact_lock"
        if sql.execute(f"SELECT {take}(?)", [key]) == [(True,)]:
            # The server keeps 63 bytes of this name, and the end of it says where to look.
            name = re.sub(r"(run \w{8})\S*", r"\1", holder)
            sql.execute("SELECT set_config('application_name', ?, ?)", [name, self._is_pooled])
            return None
        holders = sql.execute(
            "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = ?",
            [key],
        )
        return next((name for (name,) in holders if name), "another run")

    def close(self) -> None:
        if self._locker is not None:
            with suppress(psycopg.Error):
                self._locker.execute("ROLLBACK")
            self._locker.close()
        if self._connection is not None:
            self._connection.close()
        self._connection = self._locker = None

    @contextmanager
    def _begin(self) -> Iterator[_Statements]:
        connection = self._connected()
        with connection.transaction():
            if self._is_pooled:
                connection.execute("; ".join(f"SET LOCAL {each}" for each in _SETTINGS))
            yield _Statements(connection)

    def _connected(self) -> Connection:
        if self._connection is None:
            self._connection = connection = self._connect()
            # A pooler makes up the process id that it tells its client.
            found = _Statements(connection).execute("SELECT pg_backend_pid()")
            self._is_pooled = found != [(connection.info.backend_pid,)]
            if not self._is_pooled:
                connection.execute("; ".join(f"SET {each}" for each in _SETTINGS))
        return self._connection

    def _connect(self) -> Connection:
        try:
            return connect(self._parameters, _TIMEOUT_SECONDS)
        except psycopg.Error as error:
            reason = " ".join(str(error).split())
            raise StateError(f"cannot reach the state store (runner.state): {reason}") from None


def _numbered(statement: str) -> bytes:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement).encode()
