"""The state store: a small SQL database, of which each config and target has its own part."""

import hashlib
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from lucille.errors import ConfigError, LucilleError, StateError, describe_error
from lucille.plugins.registry import find_class
from lucille.state.schema import check_format, create_tables


class Sql(Protocol):
    """A transaction. Statements are those that SQLite and PostgreSQL both understand, with `?` for parameters."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Iterable[tuple[Any, ...]]: ...

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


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
        """Whether it has Lucille's tables. This creates nothing."""

    @abstractmethod
    def transaction(self, *, durable: bool = True) -> AbstractContextManager[Sql]:
        """Commits when the block ends, and rolls back if it raises. The database is created if need be.

        One that is not `durable` may be lost to a power cut, until a later one is.
        """

    @abstractmethod
    def query(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        """Reads, outside any transaction."""

    @abstractmethod
    def lock(self, job: str, holder: str) -> str | None:
        """Takes a job's lock until `close`, or the end of the process. If it is taken, returns who holds it."""

    @abstractmethod
    def close(self) -> None: ...

    def name_file(self, path: Path) -> str:
        """What tells the state of a config, or of a target that is a file, apart from another's."""
        return str(path)


class JobState:
    """One config and target's part of a store, which is created at the first write. Any thread may use it."""

    def __init__(self, store: StateStore, config_name: str, target: str) -> None:
        self._store = store
        self.job = hashlib.sha256(f"{config_name}\n{target}".encode(errors="surrogatepass")).hexdigest()[:16]
        self.defers_indexes = store.defers_indexes
        self._mutex = threading.RLock()
        self._holder: str | None = None
        self._is_ready = False

    @classmethod
    def open(cls, location: str, config_path: Path | None, kind: str, target: str) -> Self:
        """`kind` and `target` are the indexer's name, and where it writes."""
        scheme = found[1] if (found := re.match(r"([a-z]+)://", location)) else "sqlite"
        try:
            store = find_class(StateStore, "postgresql" if scheme == "postgres" else scheme)(location)
        except ConfigError as error:
            raise StateError(f"runner.state: {error}") from None
        target = store.name_file(Path(target)) if Path(target).is_absolute() else target
        return cls(store, store.name_file(config_path) if config_path else "", f"{kind} {target}")

    def exists(self) -> bool:
        with self._guarded():
            return self._is_ready or self._store.exists()

    def hold(self, holder: str, *, create: bool) -> None:
        """Locks other runs out: now if the store exists or `create` makes it, or else at the first write."""
        self._holder = holder
        with self._guarded():
            if create or self._store.exists():
                self._get_ready()

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[Sql]:
        with self._guarded():
            self._get_ready()
            with self._store.transaction(durable=durable) as sql:
                yield sql

    def query(self, statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
        """A store that does not exist has no rows."""
        with self._guarded():
            if not self._is_ready and not self._store.exists():
                return []
            self._get_ready()
            return self._store.query(statement, parameters)

    def close(self) -> None:
        with self._guarded():
            self._store.close()

    def _get_ready(self) -> None:
        if self._is_ready:
            return
        if self._holder is not None and (other := self._store.lock(self.job, self._holder)) is not None:
            raise StateError(f"{other} is already running this config. Wait for it to end")
        with self._store.transaction() as sql:
            if not self._store.exists():  # Asked in the transaction, as another job may just have made the tables.
                create_tables(sql, self._store.bytes_type, self._store.clustered)
            check_format(sql)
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
