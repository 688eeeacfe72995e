"""Reading the embedded index, which `indexer.type: SQLite` writes."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

from lucille.builtin.indexers.embedded_format import OWN_VECTOR, connect, is_empty, little_endian
from lucille.builtin.indexers.embedded_snippets import make_snippet
from lucille.builtin.indexers.embedded_text import MATCH_END, MATCH_START, match_expression
from lucille.components.search import Hit
from lucille.errors import LucilleError
from lucille.java import to_float32

__all__ = ["EmbeddedIndex", "Hit", "VectorBatch", "VectorField"]

_SCORE = "-bm25(fulltext, 3.0, 1.0, 0.3)"  # The weights of title, body and labels.
_IN_INDEX = "(:index IS NULL OR index_name = :index)"
_MARKED = ", ".join(f"highlight(fulltext, {column}, :start, :end)" for column in (1, 0, 2))


@dataclass(frozen=True)
class VectorField:
    """The vectors of one field that one model made. A field that changed its model has one of these for each."""

    name: str
    model: str | None
    dimensions: int
    count: int


@dataclass(frozen=True)
class VectorBatch:
    """Vectors in bulk: `numpy.frombuffer(batch.data, "<f4").reshape(len(batch.keys), -1)`."""

    keys: list[int]
    """Each vector's document, for `EmbeddedIndex.hit`. A document is there again for each child that has a vector."""
    data: bytes
    """Little-endian 32-bit floats, one vector after another."""


class EmbeddedIndex:
    """An embedded index, open for reading. A run may write to it meanwhile.

        with EmbeddedIndex("lucille.db") as index:
            for hit in index.search("how do I retry failed documents?"):
                print(hit.id, hit.snippet)

    A file holds several indexes if it was written with `indexOverrideField`. Methods cover them all, unless `index`
    names one. One thread at a time may use an instance. Whatever goes wrong with the file is a LucilleError.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise LucilleError(f"there is no index at {self.path}; `lucille run` makes one")
        self._database = connect(self.path)
        if is_empty(self._database):
            self.close()
            raise LucilleError(f"{self.path} is empty; `lucille run` makes an index of it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def search(self, query: str, limit: int = 10, *, index: str | None = None) -> list[Hit]:
        """The documents that have any word of `query`, best first. The query is text, and has no syntax."""
        if limit <= 0 or not (match := match_expression(query)):
            return []
        source = "fulltext" if index is None else "fulltext CROSS JOIN documents ON key = fulltext.rowid"
        with self.snapshot():
            ranked = self._database.execute(
                f"SELECT fulltext.rowid, {_SCORE} AS score FROM {source} WHERE fulltext MATCH :match"
                f" {'' if index is None else f'AND {_IN_INDEX}'} ORDER BY score DESC, 1 LIMIT :limit",
                {"match": match, "index": index, "limit": min(limit, 2**62)},
            ).fetchall()
            return [self.hit(key, score, query) for key, score in ranked]

    def count(self, *, index: str | None = None) -> int:
        """How many documents there are, not counting attached children."""
        with self.snapshot():
            found = self._database.execute(f"SELECT count(*) FROM documents WHERE {_IN_INDEX}", {"index": index})
            return int(found.fetchone()[0])

    def get(self, id: str, *, index: str | None = None) -> dict[str, Any] | None:
        """A document's fields with its vectors, or None. Where several indexes have the id, the first by name wins."""
        with self.snapshot():
            found = self._database.execute(
                f"SELECT key, fields FROM documents WHERE id = :id AND {_IN_INDEX} ORDER BY index_name LIMIT 1",
                {"id": id, "index": index},
            ).fetchone()
            return None if found is None else self._with_vectors(*found)

    def documents(self, *, index: str | None = None) -> Iterator[dict[str, Any]]:
        """Every document as `get` gives it, in the order in which they were last written."""
        with self.snapshot():
            everything = f"SELECT key, fields FROM documents WHERE {_IN_INDEX} ORDER BY key"
            for key, fields in self._database.execute(everything, {"index": index}):
                yield self._with_vectors(key, fields)

    def indexes(self) -> dict[str, int]:
        """How many documents each index has."""
        with self.snapshot():
            return dict(self._database.execute("SELECT index_name, count(*) FROM documents GROUP BY 1"))

    # For other ways of searching

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within the block, calls do not see what a run writes. Keys hold only that long."""
        try:
            self._database.execute("SAVEPOINT reading")
            try:
                yield
            finally:
                with contextlib.suppress(sqlite3.Error):  # Closed already, under a generator that was not finished.
                    self._database.execute("RELEASE reading")
        except sqlite3.Error as error:
            raise LucilleError(f"cannot read the index {self.path}: {error}") from error

    def vector_fields(self) -> list[VectorField]:
        """The fields that have vectors, the commonest first."""
        with self.snapshot():
            found = self._database.execute(
                "SELECT name, nullif(model, ''), dimensions, count(*) FROM vector_fields JOIN vectors ON field = key"
                " GROUP BY key ORDER BY 4 DESC, 1"
            )
            return [VectorField(*row) for row in found]

    def vectors(self, field: VectorField, *, index: str | None = None, batch_size: int = 4096) -> Iterator[VectorBatch]:
        """All of a field's vectors, a batch at a time."""
        in_index = "" if index is None else f"AND EXISTS (SELECT 1 FROM documents WHERE key = document AND {_IN_INDEX})"
        with self.snapshot():
            found = self._database.execute(
                "SELECT document, vector FROM vectors WHERE field = (SELECT key FROM vector_fields"
                f" WHERE name = :name AND model = :model AND dimensions = :dimensions) {in_index}",
                {"name": field.name, "model": field.model or "", "dimensions": field.dimensions, "index": index},
            )
            while rows := found.fetchmany(batch_size):
                yield VectorBatch([key for key, _ in rows], b"".join(vector for _, vector in rows))

    def hit(self, key: int, score: float, query: str = "") -> Hit:
        """The document with a key from `vectors`. Its snippet shows the words of `query`, or else how it begins."""
        with self.snapshot():
            stored = self._database.execute("SELECT id, index_name, fields FROM documents WHERE key = ?", (key,))
            if (found := stored.fetchone()) is None:
                raise LucilleError("the index changed during the search; call vectors() and hit() in one snapshot()")
            doc_id, index, fields = found
            return Hit(doc_id, score, msgspec.json.decode(fields), *make_snippet(self._marked_text(key, query)), index)

    def _marked_text(self, key: int, query: str) -> str:
        texts = None
        if match := match_expression(query):
            texts = self._database.execute(
                f"SELECT {_MARKED} FROM fulltext WHERE fulltext MATCH :match AND rowid = :key",
                {"start": MATCH_START, "end": MATCH_END, "match": match, "key": key},
            ).fetchone()
        plain = "SELECT body, title, labels FROM fulltext WHERE rowid = ?"
        body, title, labels = texts or self._database.execute(plain, (key,)).fetchone()
        if MATCH_START in title and MATCH_START not in body:
            return f"{title} — {body}" if body else str(title)
        return str(body or title or labels)

    def _with_vectors(self, key: int, as_json: str) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(as_json)
        for child, name, vector in self._database.execute(
            "SELECT child, name, vector FROM vectors JOIN vector_fields ON key = field WHERE document = ?", (key,)
        ):
            owner = fields if child == OWN_VECTOR else fields["___children"][child]
            owner[name] = list(map(to_float32, little_endian(vector)))
        return fields
