"""The state store: a small SQL database, of which each config and target has its own part."""

import re
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from lucille.errors import ConfigError, LucilleError, StateError, describe_error
from lucille.plugins.registry import find_class
from lucille.state.codec import digest
from lucille.state.locks import already_running
from lucille.state.schema import create_tables, upgrade
from lucille.state.statements import Sql


class StateStore(ABC):
    """A database for state. Its entry point is named after its URL scheme. One thread at a time calls it."""

    entry_point_group: ClassVar[str] = "lucille.state_stores"
    bytes_type: ClassVar[str]
    """The column type for bytes."""
    clustered: ClassVar[str] = ""
    """The option, if there is one, that keeps a table's rows in the order of its primary key."""
    defers_indexes: ClassVar[bool] = False
    """Whether an empty ledger is filled before it is indexed. Only for a store that speaks SQLite's dialect."""

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def exists(self) -> bool:
        """Whether the database has Lucille's tables. This creates nothing."""

    @abstractmethod
    def transaction(self, *, durable: bool = True) -> AbstractContextManager[Sql]:
        """Opens a transaction, creating the database if need be. It commits when the block ends.

        It rolls back if the block raises. One that is not `durable` may be lost to a power cut, until a later
        one is.
        """

    @abstractmethod
    def query(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Runs a query outside any transaction, and returns its rows."""

    @abstractmethod
    def lock(self, job: str, holder: str) -> str | None:
        """Takes a job's lock until `close`, or the end of the process. If it is taken, returns who holds it."""

    @abstractmethod
    def close(self) -> None: ...

    def name_file(self, path: Path) -> str:
        """The name under which the store knows a config's file, or a target that is a file, apart from others."""
        return str(path)

    def has_file(self, name: str, host: str) -> bool:
        """Whether a file that `name_file` named on some host may still be there."""
        return host != socket.gethostname() or Path(name).exists()

    def local_files(self) -> Sequence[Path]:
        """The files and folders that the store keeps on the local disk."""
        return ()


def find_store(location: str) -> StateStore:
    """The store that `runner.state` names. Nothing is opened yet."""
    scheme = found[1] if (found := re.match(r"([a-z]+)://", location)) else "sqlite"
    try:
        store: StateStore = find_class(StateStore, "postgresql" if scheme == "postgres" else scheme)(location)
    except ConfigError as error:
        raise StateError(f"runner.state: {error}") from None
    return store


class JobState:
    """One config and target's part of a store, which is created at the first write. Any thread may use it."""

    def __init__(self, store: StateStore, config_name: str, target: str) -> None:
        self.store = store
        self.config_name = config_name
        self.job = digest(f"{config_name}\n{target}")
        self.target = digest(target)
        """The same for all jobs that write to one index."""
        self.defers_indexes = store.defers_indexes
        self._mutex = threading.RLock()
        self._holder: str | None = None
        self._is_ready = False

    @classmethod
    def open(cls, location: str, config_path: Path | None, kind: str, target: str) -> Self:
        """Finds a job's part of the store at `location`.

        `kind` and `target` are the indexer's name, and where it writes.
        """
        store = find_store(location)
        target = store.name_file(Path(target)) if Path(target).is_absolute() else target
        return cls(store, store.name_file(config_path) if config_path else "", f"{kind} {target}")

    def exists(self) -> bool:
        with self._guarded():
            return self._is_ready or self.store.exists()

    def hold(self, holder: str, *, create: bool) -> None:
        """Locks other runs out: now if the store exists or `create` makes it, or else at the first write."""
        self._holder = holder
        with self._guarded():
            if create or self.store.exists():
                self._get_ready()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Sql]:
        with self._guarded():
            self._get_ready()
            with self.store.transaction(durable=durable) as sql:
                yield sql

    def query(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """Runs a query, and returns its rows. A store that does not exist has no rows."""
        with self._guarded():
            if not self._is_ready and not self.store.exists():
                return []
            self._get_ready()
            return self.store.query(statement, parameters)

    def close(self) -> None:
        with self._guarded():
            self.store.close()

    def _get_ready(self) -> None:
        if self._is_ready:
            return
        if self._holder is not None and (other := self.store.lock(self.job, self._holder)) is not None:
            raise already_running(other)
        with self.store.transaction() as sql:
            if not self.store.exists():  # Asked in the transaction, as another job may just have made the tables.
                create_tables(sql, self.store.bytes_type, self.store.clustered)
            upgrade(sql, self.store.bytes_type, self.store.clustered)
        self._is_ready = True

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._mutex:
            try:
                yield
            except LucilleError:
                raise
            except Exception as error:
                raise StateError(f"cannot use the state store (runner.state): {describe_error(error)}") from error
