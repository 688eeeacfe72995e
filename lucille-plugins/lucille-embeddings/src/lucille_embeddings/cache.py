"""Keeps vectors between runs."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from lucille import use_write_ahead_log
from lucille_embeddings.backends import Vectors

_WAIT_SECONDS = 30
_SCHEMA = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB NOT NULL);
"""


class VectorCache:
    """One model's vectors by text, in an SQLite file that any number of lanes and runs may share.

    It only saves time, so trouble with the file fails nothing: after a warning it acts as one without a path, which
    keeps nothing.
    """

    def __init__(self, path: Path | None, prefix: str, log: logging.Logger) -> None:
        self._path, self._prefix, self._log = path, prefix, log
        self._database: sqlite3.Connection | None = None
        if path is not None:
            with self._giving_up_on_errors():
                self._open(path)

    def is_empty(self) -> bool:
        with self._giving_up_on_errors():
            if self._database is not None:
                return self._database.execute("SELECT 1 FROM vectors LIMIT 1").fetchall() == []
        return True

    def get(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """The vectors of those texts that it has."""
        found = {}
        with self._giving_up_on_errors():
            if self._database is not None:
                for text in texts:
                    rows = self._database.execute("SELECT vector FROM vectors WHERE text_hash = ?", [self._hash(text)])
                    for (vector,) in rows:
                        found[text] = np.frombuffer(vector, "<f4")
        return found

    def put(self, vectors: Mapping[str, Vectors]) -> None:
        with self._giving_up_on_errors():
            if self._database is not None:
                rows = [(self._hash(text), vector.astype("<f4").tobytes()) for text, vector in vectors.items()]
                with self._database:
                    self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _open(self, path: Path) -> None:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)  # A vector gives much of its text away.
        self._database = sqlite3.connect(
            path, timeout=_WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False
        )
        use_write_ahead_log(self._database)
        self._database.executescript(_SCHEMA)

    def _hash(self, text: str) -> bytes:
        return hashlib.blake2b(f"{len(self._prefix)}:{self._prefix}{text}".encode(), digest_size=20).digest()

    @contextmanager
    def _giving_up_on_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self._log.warning('Going on without the cache %s (%s). Remove it, or set "cacheFolder"', self._path, error)
            self.close()
