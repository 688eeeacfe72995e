"""Keeps a model's vectors between runs, in the components' cache."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import platformdirs

from lucille import Context
from lucille_embeddings.backends import Vectors

_MODEL_WORKS = b"the model has made vectors"


class VectorCache:
    """One model's vectors by text. They go by the model's `digest`, so they outlast changes to the stage's settings."""

    def __init__(self, context: Context, digest: str, prefix: str, folder: str | None) -> None:
        self._cache = context.cache.scoped("Embed", digest, folder=folder)
        self._prefix = prefix
        old_folder = Path(folder or platformdirs.user_cache_path("lucille") / "embeddings").expanduser()
        self._old_file = old_folder.absolute() / f"{digest[:32]}.db"

    def is_empty(self) -> bool:
        return not self._cache.get(_MODEL_WORKS) and not self._old_file.exists()

    def get(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """The vectors of those texts that it has."""
        by_key = {self._key(text): text for text in texts}
        found = self._cache.get_many(by_key)
        if old := self._read_old_file([key for key in by_key if key not in found]):
            self._cache.put_many(old)
        return {by_key[key]: np.frombuffer(vector, "<f4") for key, vector in (found | old).items()}

    def put(self, vectors: Mapping[str, Vectors]) -> None:
        rows = {self._key(text): vector.astype("<f4").tobytes() for text, vector in vectors.items()}
        self._cache.put_many({**rows, _MODEL_WORKS: True})

    def _key(self, text: str) -> bytes:
        return hashlib.blake2b(f"{len(self._prefix)}:{self._prefix}{text}".encode(), digest_size=20).digest()

    def _read_old_file(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """Looks in the file for this model that Embed's own cache had. A damaged one only costs time."""
        found: dict[bytes, bytes] = {}
        if keys and self._old_file.exists():
            uri = f"{self._old_file.as_uri()}?mode=ro"
            with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
                for key in keys:
                    found.update(database.execute("SELECT text_hash, vector FROM vectors WHERE text_hash = ?", [key]))
        return found
