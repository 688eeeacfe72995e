"""The default state store: SQLite, in a folder that only its owner can read."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lucille.components.write_ahead_log import use_write_ahead_log
from lucille.state.locks import take_lock
from lucille.state.statements import Sql
from lucille.state.store import StateStore

_BUSY_SECONDS = 60  # Runs of other configs share the file.


class _Statements:
    """Runs the statements of a transaction on an SQLite connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Iterable[tuple[Any, ...]]:
        # sqlite3 binds a bytearray at once. For bytes it first seeks an adapter, which takes several times as long.
        bound = [bytearray(each) if type(each) is bytes else each for each in parameters]
        return self._connection.execute(statement, bound)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._connection.executemany(statement, rows)


class SQLiteStore(StateStore):
    """A state store in the file `state.db` of a folder."""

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

    def has_file(self, name: str, host: str) -> bool:
        return (self._folder / name).exists()

    def local_files(self) -> Sequence[Path]:
        # A folder of the user's own may hold the source as well.
        is_lucilles = self._folder.name == ".lucille"
        return [self._folder] if is_lucilles else [self._file, *self._folder.glob(f"{'[0-9a-f]' * 16}.*")]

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
        return take_lock(self._private_file(f"{job}.lock"), holder, self._resources)

    def close(self) -> None:
        self._resources.close()
        self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            file = self._private_file(self._file.name)
            connection = sqlite3.connect(file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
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
