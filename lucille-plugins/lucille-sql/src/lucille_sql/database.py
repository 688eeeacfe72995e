"""A connection that runs the user's SQL as it is written."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from sqlalchemy import CursorResult, Engine
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from lucille import LucilleError
from lucille_sql.backends import backend_for
from lucille_sql.backends.base import Reader
from lucille_sql.statements import join_for_driver
from lucille_sql.values import UNCHANGED, UnreadableValue, ValueOptions, field_value

Row = Sequence[Any]


class DatabaseError(LucilleError):
    """The database refused something, or is gone."""


@dataclass
class Result:
    """The columns and rows of a running query."""

    labels: list[str]
    batches: Iterator[Sequence[Row]]
    """The rows as the driver gives them."""
    readers: dict[int, Reader]
    zone: tzinfo

    def position(self, label: str, setting: str) -> int:
        """Where a column is, in any letter case. `setting` is what asked for it."""
        names = [name.strip().lower() for name in self.labels]
        if label.strip().lower() not in names:
            raise DatabaseError(f'{setting} names the column "{label}", but the query has: {", ".join(self.labels)}')
        return names.index(label.strip().lower())

    def value(self, row: Row, position: int) -> Any:
        """A cell as the value of a field, or None. Raises UnreadableValue, which names the column."""
        value = row[position]
        try:
            if position in self.readers and value is not None:
                value = self.readers[position](value)
            return value if type(value) in UNCHANGED else field_value(value, self.zone)
        except UnreadableValue as error:
            raise UnreadableValue(f'the column "{self.labels[position]}" {error}') from None


class Database:
    """One connection, in autocommit mode. A statement is given as its pieces between the placeholders."""

    def __init__(self, engine: Engine, options: ValueOptions) -> None:
        self._engine, self._zone = engine, options.zone
        self._readers: dict[tuple[str, ...], dict[int, Reader]] = {}
        with self._explained("connecting"):
            self._connection = engine.connect()
            self._backend = backend_for(engine.driver)(self._connection, options)
            self._backend.set_up()

    def close(self) -> None:
        self._connection.invalidate()  # Unlike an orderly close, this neither waits for the server nor fails.
        self._connection.close()

    def is_alive(self) -> bool:
        try:
            with self._explained("ping"):
                return not self._connection.invalidated and self._engine.dialect.do_ping(self._backend.driver)
        except DatabaseError:
            return False

    def quote(self, name: str) -> str:
        quoted = self._engine.dialect.identifier_preparer.quote_identifier(name)
        return quoted.replace("%%", "%") if "format" in self._engine.dialect.paramstyle else quoted

    def check(self, setting: str, pieces: Sequence[str]) -> None:
        with self._explained(setting):
            self._backend.check(pieces)

    def run(self, setting: str, sql: str) -> None:
        with self._explained(setting):
            self._backend.run_script(self._backend.to_driver(sql))

    def wall_clock(self) -> datetime:
        """The time by the database's own clock and zone, without that zone."""
        with self._explained("reading the database's clock"):
            return self._backend.wall_clock()

    @contextlib.contextmanager
    def query(
        self, setting: str, pieces: Sequence[str], parameters: Sequence[Any] = (), *, fetch_size: int = 0
    ) -> Iterator[Result]:
        """With a `fetch_size`, only so many rows are in memory at once. `setting` names the query in errors."""
        statement = join_for_driver([*pieces], self._engine.dialect.paramstyle) if parameters else pieces[0]
        to_driver = self._backend.to_driver
        values = tuple(to_driver(value) if isinstance(value, str) else value for value in parameters)
        options = {"no_parameters": not parameters, "stream_results": fetch_size > 0, "max_row_buffer": fetch_size}
        with (
            self._explained(setting),
            self._backend.streaming() if fetch_size else contextlib.nullcontext(),
            self._connection.exec_driver_sql(to_driver(statement), values, options) as result,
        ):
            if not result.returns_rows:
                raise DatabaseError(f"{setting} must be a query that returns rows")
            batches = result.partitions(fetch_size or 1000)
            labels = list(map(self._backend.from_driver, result.keys()))
            try:
                yield Result(labels, batches, self._readers_for(pieces, result), self._zone)
            except BaseException:
                if fetch_size:
                    self._backend.abandon_stream()
                raise

    def _readers_for(self, pieces: Sequence[str], result: CursorResult[Any]) -> dict[int, Reader]:
        if (key := tuple(pieces)) not in self._readers:
            self._readers[key] = self._backend.readers(pieces, result.cursor.description)
        return self._readers[key]

    @contextlib.contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            reason = error.orig if isinstance(error, DBAPIError) else error  # SQLAlchemy's text lists the parameters.
            raise DatabaseError(f"{doing} failed: {' '.join(str(reason).split())}") from error
