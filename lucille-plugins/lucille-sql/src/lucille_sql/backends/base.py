"""The backend that serves any database, and that the others adjust."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select
from sqlalchemy.pool import ConnectionPoolEntry

from lucille_sql.values import ValueOptions

Reader = Callable[[Any], Any]
"""A function that corrects a column's value, which is not NULL. It may raise UnreadableValue."""


class Backend:
    """The driver-specific side of one connection. This class serves any database that SQLAlchemy has a dialect for."""

    def __init__(self, connection: Connection, options: ValueOptions) -> None:
        self.connection = connection
        self.options = options
        self.driver: Any = connection.connection.driver_connection

    @staticmethod
    def on_connect(driver: Any, entry: ConnectionPoolEntry) -> None:
        """Prepares the driver's connection before SQLAlchemy sends its first query."""

    def set_up(self) -> None:
        """Prepares a new connection for the user's queries."""

    def check(self, pieces: Sequence[str]) -> None:
        """Raises the driver's error for a statement that is wrong, where that shows without running it."""

    def run_script(self, sql: str) -> None:
        with contextlib.closing(self.driver.cursor()) as cursor:
            cursor.execute(sql)

    def wall_clock(self) -> datetime:
        """The time by the database's own clock and zone, without that zone."""
        return self.connection.execute(select(func.current_timestamp())).scalar_one().replace(tzinfo=None)

    def to_driver(self, text: str) -> str:
        """A statement or a parameter as the driver must be given it."""
        return text

    def from_driver(self, label: str) -> str:
        """The reverse of `to_driver`, for a column's label."""
        return label

    def streaming(self) -> contextlib.AbstractContextManager[None]:
        """Encloses the reading of a result that stays on the server."""
        return contextlib.nullcontext()

    def abandon_stream(self) -> None:
        """Gives up a result that is half read. The connection is not used again."""

    def readers(self, pieces: Sequence[str], description: Sequence[Sequence[Any]]) -> dict[int, Reader]:
        """The readers of the columns that need one, by position."""
        return {}
