"""The default state store: SQLite, in a folder that only its owner can read."""

import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lucille.components.write_ahead_log import use_write_ahead_log
from lucille.state.store import Sql, StateStore

_BUSY_SECONDS = 60  # Runs of other configs share the file.


class _Statements:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Iterable[tuple[Any, ...]]:
        # sqlite3 binds a bytearray at once. For bytes it first seeks an adapter, which takes several times as long.
        bound = [bytearray(each) if type(each) is bytes else each for each in parameters]
        return self._connection.execute(statement, bound)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.executemany(statement, rows)


class SQLiteStore(StateStore):
    bytes_type = "BLOB"
    clustered = "WITHOUT ROWID"
    defers_indexes = True

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._folder = Path(location.removeprefix("sqlite://")).expanduser().resolve()
        self._file = self._folder / "state.db"
        self._connection: sqlite3.Connection | None = None
        self._resources = ExitStack()

    def name_file(self, path: Path) -> str:
        # Relative, so that a project can be moved together with its state.
        return os.path.relpath(path, self._folder)

    def exists(self) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = 'lucille_format'"
        return self._file.exists() and self._connect().execute(query).fetchone() is not None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Sql]:
        with self._connect() as connection:
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            yield _Statements(connection)

    def query(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self._connect().execute(statement, parameters).fetchall()

    def lock(self, job: str, holder: str) -> str | None:
        file = self._resources.enter_context(self._private_file(f"{job}.lock").open("r+", encoding="utf-8"))
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read() or "another run"
        file.truncate()
        file.write(holder)
        file.flush()
        return None

    def close(self) -> None:
        self._resources.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            file = self._private_file(self._file.name)
            connection = sqlite3.connect(file, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._resources.callback(connection.close)
            use_write_ahead_log(connection)
            connection.executescript(
                "PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 8000;"
                "PRAGMA temp_store = MEMORY"  # Or each statement of many rows writes its undo log to a file.
            )
            self._connection = connection
        return self._connection

    def _private_file(self, name: str) -> Path:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (path := self._folder / name).exists():
            path.touch(mode=0o600)
        return path
