"""The cache in which components keep the results of slow or paid calls between runs."""

import contextlib
import hashlib
import inspect
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from lucille.components.settings import Settings, setting

if TYPE_CHECKING:
    import sqlite3

K = TypeVar("K", bound=str | bytes)
T = TypeVar("T")

_WAIT_SECONDS = 30
_SCHEMA = """
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, used REAL NOT NULL, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS results_by_use ON results (used);
"""
_SETTINGS_THAT_ONLY_SELECT = ("name", "enabled", "conditions", "condition_policy")


class CacheOptions(Settings):
    """Where components keep the results of slow or paid calls, and how much of them."""

    folder: str | None = setting(None, min_length=1)
    """The default is the variable `LUCILLE_CACHE`, or else the user's cache folder, such as `~/.cache/lucille`."""
    max_bytes: int = setting(4 * 2**30, ge=0)
    """The size beyond which the results that have gone unused longest are dropped. 0 turns the cache off."""


class Cache:
    """Results by the content that they were made from, on disk, for any number of threads, lanes and runs.

    A key is text or bytes, and only its hash is stored. A value is bytes, or what JSON can hold. The cache only saves
    time and money, so trouble with its file fails nothing: after a warning, it finds nothing and keeps nothing.
    """

    def __init__(self, file: "CacheFile", scope: Callable[[], object]) -> None:
        self._file = file
        self._describe_scope = scope
        self._scope: bytes | None = None

    def get(self, key: str | bytes, default: Any = None) -> Any:
        """The value that was kept for a key, or `default`."""
        return self.get_many([key]).get(key, default)

    def put(self, key: str | bytes, value: Any) -> None:
        """Keeps a value."""
        self.put_many({key: value})

    def get_many(self, keys: Iterable[K]) -> dict[K, Any]:
        """The values that were kept for any of these keys, by key."""
        by_hash = {self._hash(key): key for key in keys}
        return {by_hash[hashed]: msgspec.msgpack.decode(value) for hashed, value in self._file.read(by_hash).items()}

    def put_many(self, values: Mapping[K, Any]) -> None:
        """Keeps many values, in one write."""
        self._file.write({self._hash(key): msgspec.msgpack.encode(value) for key, value in values.items()})

    def remember(self, key: str | bytes, compute: Callable[[], T]) -> T:
        """The value that was kept for a key, or else what `compute` returns, which is then kept."""
        found = self.get_many([key])
        if key in found:
            kept: T = found[key]
            return kept
        value = compute()
        self.put(key, value)
        return value

    def scoped(self, *scope: str | bytes | float | None, folder: str | None = None) -> "Cache":
        """A cache whose results depend on `scope` alone, such as a service and a model, and not on the component.

        Its results outlast changes to other settings and to the code. `folder` replaces `runner.cache.folder`.
        """
        return Cache(self._file.in_folder(folder) if folder else self._file, lambda: scope)

    def _hash(self, key: str | bytes) -> bytes:
        if self._scope is None:
            self._scope = hashlib.sha256(repr(self._describe_scope()).encode()).digest()
        content = b"t" + key.encode(errors="surrogatepass") if isinstance(key, str) else b"b" + key
        return hashlib.sha256(self._scope + content).digest()[:20]


def cache_scope(component: Any) -> object:
    """All that decides a component's results: its class, its code, its settings and its fingerprint."""
    cls = type(component)
    tuning = component.keys_marked("tuning")
    settings = {
        name: getattr(component, name)
        for name, field in component.setting_fields().items()
        if field.repr and name not in _SETTINGS_THAT_ONLY_SELECT and (field.alias or name) not in tuning
    }
    code = component.context.fingerprint_code(cls) or _compiled_methods(cls)
    fingerprint = component.fingerprint() if hasattr(component, "fingerprint") else None
    return cls.__module__, cls.__qualname__, code, settings, fingerprint


def _compiled_methods(cls: type) -> list[object]:
    """What stands for the code of a class that is an installed plugin's, or was typed into a notebook."""
    codes = [each.__code__ for each in vars(cls).values() if inspect.isfunction(each)]
    described: list[object] = []
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        described.append((code.co_code, code.co_names, [each for each in code.co_consts if not inspect.iscode(each)]))
    return described


class CacheFile:
    """The SQLite file behind a component's caches. It is opened at first use, and only its owner can read it."""

    def __init__(self, options: CacheOptions, log: logging.Logger) -> None:
        self._options = options
        self._log = log
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._is_usable = options.max_bytes > 0
        self._created = time.time()
        self._others: list[CacheFile] = []

    def in_folder(self, folder: str) -> "CacheFile":
        """The file in another folder, which is closed with this one."""
        other = CacheFile(CacheOptions(folder=folder, max_bytes=self._options.max_bytes), self._log)
        self._others.append(other)
        return other

    def read(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._surviving_errors():
            if database := self._open():
                first_used_now = []
                for key in keys:
                    for used, value in database.execute("SELECT used, value FROM results WHERE key = ?", [key]):
                        found[key] = value
                        if used < self._created:
                            first_used_now.append((time.time(), key))
                if first_used_now:
                    with database:
                        database.executemany("UPDATE results SET used = ? WHERE key = ?", first_used_now)
        return found

    def write(self, values: Mapping[bytes, bytes]) -> None:
        limit = self._options.max_bytes
        rows = [(key, time.time(), value) for key, value in values.items() if len(value) < limit // 2]
        with self._surviving_errors():
            if rows and (database := self._open()):
                with database:
                    database.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
                    _drop_unused_longest(database, limit)

    def close(self) -> None:
        for other in self._others:
            other.close()
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @property
    def path(self) -> Path:
        import platformdirs

        folder = self._options.folder or os.environ.get("LUCILLE_CACHE") or platformdirs.user_cache_path("lucille")
        return Path(folder).expanduser() / "results.db"

    def _open(self) -> "sqlite3.Connection | None":
        if self._connection is None and self._is_usable:
            import sqlite3

            from lucille.components.write_ahead_log import use_write_ahead_log

            path = self.path
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not path.exists():  # Opening and closing it would give up the locks of this process's connections.
                path.touch(0o600)
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
            )
            self._connection.execute("PRAGMA auto_vacuum = FULL")  # So that a lower limit shrinks the file.
            use_write_ahead_log(self._connection)
            self._connection.executescript(_SCHEMA)
        return self._connection if self._is_usable else None

    @contextlib.contextmanager
    def _surviving_errors(self) -> Iterator[None]:
        import sqlite3

        with self._lock:
            try:
                yield
            except (OSError, sqlite3.Error) as error:
                self._is_usable = False
                self._log.warning(
                    "Going on without the cache %s (%s). Remove it, or set runner.cache.folder", self.path, error
                )


def _drop_unused_longest(database: "sqlite3.Connection", limit: int) -> None:
    size = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    oldest = "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results ORDER BY used LIMIT 1)"
    while database.execute(size).fetchone()[0] > limit:
        if not database.execute(oldest).rowcount:
            return
