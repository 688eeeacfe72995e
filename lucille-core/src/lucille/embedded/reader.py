"""The reader of the embedded index, which `indexer.type: SQLite` writes."""

import contextlib
import functools
import itertools
import os
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from lucille.components.search import Hit, SearchQuery
from lucille.embedded.filters import Filters, as_texts, passes, wanted_values
from lucille.embedded.format import OWN_VECTOR, connect, format_of, is_empty, little_endian
from lucille.embedded.format1 import parse_for_format_1
from lucille.embedded.keywords import MINOR_WEIGHT, any_of, parse
from lucille.embedded.rows import stored_id, valid_unicode
from lucille.embedded.snippets import with_snippet
from lucille.embedded.texts import CHILDREN, Recipe
from lucille.errors import LucilleError
from lucille.java import to_float32
from lucille.serialization import to_json

T = TypeVar("T")

# Title, body and labels weigh 2, 1 and 0.3. FTS5 fixes k1 at 1.2, and four fifths of each weight rank as 1.5 does.
_SCORE = "-bm25(fulltext, 1.6, 0.8, 0.24)"
_SCORES = f"""
    SELECT key, sum(score) FROM (
        SELECT rowid AS key, {_SCORE} AS score FROM fulltext WHERE fulltext MATCH :words
        UNION ALL
        SELECT rowid, {_SCORE} * {MINOR_WEIGHT} FROM fulltext WHERE fulltext MATCH :minor
        LIMIT -1  -- Keeps SQLite from moving bm25() into the sum, where it does not work.
    ) GROUP BY key ORDER BY 2 DESC, key LIMIT :limit"""
_IN_INDEX = "(:index IS NULL OR index_name = :index)"
_MOST_HITS = 2**62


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
        self._cache: dict[Hashable, Any] = {}
        self._cached_version = None
        if is_empty(self._database):
            self.close()
            raise LucilleError(f"{self.path} is empty; `lucille run` makes an index of it")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._cache.clear()
        self._database.close()

    def search(
        self, query: str, limit: int = 10, *, index: str | None = None, filters: Filters | None = None
    ) -> list[Hit]:
        """The documents that have any word of `query`, best first. The query is text, and has no syntax.

        `filters` has a value, or a list of them, for each field: `{"year": [2024, 2025], "readers": "everyone"}`.
        """
        with self.snapshot():
            hits = self.rank(SearchQuery(text=query, filters=as_texts(filters), limit=limit), index=index)
            return [self.with_snippet(hit, query) for hit in hits]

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
                {"id": stored_id(id), "index": index},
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

    def rank(self, query: SearchQuery, *, index: str | None = None, field: VectorField | None = None) -> list[Hit]:
        """The hits for a keyword or a vector query, without snippets. `field` narrows it to one model's vectors."""
        if query.limit <= 0:
            return []
        with self.snapshot():
            if query.vector is not None:
                ranked = self._by_vector(query.vector, query, index, field)
            elif query.text is not None:
                ranked = self._by_keyword(query.text, -1 if query.filters or index is not None else query.limit)
            else:
                ranked = self._database.execute("SELECT key, 0.0 FROM documents")
            hits = itertools.starmap(self._read_hit, ranked)
            wanted = {name: wanted_values(values) for name, values in query.filters.items()}
            passing = (hit for hit in hits if index in (None, hit.index) and passes(hit.id, hit.fields, wanted))
            best = list(itertools.islice(passing, min(query.limit, _MOST_HITS)))
            if isinstance(ranked, sqlite3.Cursor):
                ranked.close()  # An unfinished statement would keep writers waiting.
            return best

    def has_field(self, name: str) -> bool:
        """Whether any document stores a field of this name. It reads them all to find that none does."""
        with self.snapshot():
            found = self._database.execute(
                # The search for the text spares most documents the parser.
                "SELECT 1 FROM documents WHERE instr(fields, :quoted) AND EXISTS"
                " (SELECT 1 FROM json_each(fields) AS field WHERE field.key = :name) LIMIT 1",
                {"name": valid_unicode(name), "quoted": to_json(name).decode()},
            )
            return bool(found.fetchall())

    def with_snippet(self, hit: Hit, query: str) -> Hit:
        """The hit with a snippet that shows the words of `query`, or else how the document begins."""
        with self.snapshot():
            found = None
            if format_of(self._database) > 1:
                found = self._database.execute(
                    "SELECT recipes.recipe FROM documents JOIN recipes ON recipes.key = documents.recipe"
                    " WHERE id = ? AND index_name = ?",
                    (hit.id, hit.index),
                ).fetchone()
        return with_snippet(hit, query, msgspec.json.decode(found[0], type=Recipe) if found else Recipe())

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
            return list(self._cached("vector fields", self._read_vector_fields))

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
            return self.with_snippet(self._read_hit(key, score), query)

    def _by_keyword(self, text: str, limit: int) -> Iterable[tuple[int, float]]:
        if format_of(self._database) == 1:
            wanted = parse_for_format_1(text)
        else:
            wanted = parse(text, self._cached("languages", self._read_languages))
        if not wanted.words:
            return []
        words, minor = any_of(wanted.words), any_of(wanted.minor) or '""'
        return self._database.execute(_SCORES, {"words": words, "minor": minor, "limit": min(limit, _MOST_HITS)})

    def _by_vector(
        self, vector: Sequence[float], query: SearchQuery, index: str | None, only: VectorField | None
    ) -> Iterable[tuple[int, float]]:
        try:
            from lucille.embedded.nearest import FilterIndex, VectorScanner
        except ModuleNotFoundError as error:
            raise LucilleError("a search by vector needs numpy. Run: pip install numpy") from error

        keys: dict[VectorField, int] = self._cached("vector fields", self._read_vector_fields)
        fields = [each for each in keys if each.name == query.vector_field and only in (None, each)]
        if not fields:
            raise LucilleError(f'{self.path} has no vectors in the field "{query.vector_field}"')
        if all(each.dimensions != len(vector) for each in fields):
            raise LucilleError(
                f'"{query.vector_field}" has vectors of {fields[0].dimensions} numbers, but the query\'s has '
                f"{len(vector)}: if the model has changed, index the documents again"
            )
        allowed = self._cached("filters", lambda: FilterIndex(self._database)).allowed(query.filters, index)
        cosines: list[tuple[int, float]] = []
        for field in fields:
            if field.dimensions == len(vector):
                scanner = self._cached(
                    field, functools.partial(VectorScanner, self._database, keys[field], len(vector))
                )
                cosines += scanner.nearest(vector, query.limit, allowed).items()
        best = dict(sorted(cosines, key=lambda item: item[1]))
        return sorted(best.items(), key=lambda item: (-item[1], item[0]))

    def _cached(self, name: Hashable, load: Callable[[], T]) -> T:
        """What `load` gave since the index last changed."""
        (version,) = self._database.execute("PRAGMA data_version").fetchone()
        if version != self._cached_version:
            self._cache.clear()
            self._cached_version = version
        if name not in self._cache:
            self._cache[name] = load()
        value: T = self._cache[name]
        return value

    def _read_languages(self) -> list[str]:
        found = self._database.execute("SELECT DISTINCT json_extract(recipe, '$.language') FROM recipes")
        return [language for (language,) in found]

    def _read_vector_fields(self) -> dict[VectorField, int]:
        """The fields that have vectors, each with its key."""
        found = self._database.execute(
            "SELECT key, name, nullif(model, ''), dimensions, count(*) FROM vector_fields JOIN vectors ON field = key"
            " GROUP BY key ORDER BY 5 DESC, 2"
        )
        return {VectorField(*row): key for key, *row in found}

    def _read_hit(self, key: int, score: float) -> Hit:
        stored = self._database.execute("SELECT id, index_name, fields FROM documents WHERE key = ?", (key,))
        if (found := stored.fetchone()) is None:
            raise LucilleError("the index changed during the search; call vectors() and hit() in one snapshot()")
        doc_id, index, fields = found
        return Hit(doc_id, score, msgspec.json.decode(fields), index=index)

    def _with_vectors(self, key: int, as_json: str) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(as_json)
        for child, name, vector in self._database.execute(
            "SELECT child, name, vector FROM vectors JOIN vector_fields ON key = field WHERE document = ?", (key,)
        ):
            owner = fields if child == OWN_VECTOR else fields[CHILDREN][child]
            if name not in owner:  # The exact list is kept where the vector is only a guess.
                owner[name] = list(map(to_float32, little_endian(vector)))
        return fields
