"""The two kinds of index that a search can ask: an embedded one, and any other through its indexer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from lucille.components.indexer import Indexer
from lucille.components.search import Hit, SearchQuery
from lucille.embedded import EmbeddedIndex, VectorField
from lucille.embedded.rows import MODEL_SUFFIX
from lucille.embedded.snippets import with_snippet
from lucille.embedded.texts import Recipe

_SAMPLE_SIZE = 20


@dataclass(frozen=True)
class Vectors:
    """A field of an index that holds vectors."""

    name: str
    model: str | None
    """What the documents say made them."""
    stored: VectorField | None = None


class Backend(Protocol):
    """What a search needs of an index."""

    most_hits: int
    """The largest limit that it is known to take."""

    def rank(self, query: SearchQuery, vectors: Vectors | None = None) -> list[Hit]: ...

    def with_snippet(self, hit: Hit, query: str) -> Hit: ...

    def vectors(self, expected: Sequence[str]) -> list[Vectors]:
        """Its fields with vectors. `expected` are those that the pipelines' stages write."""


class EmbeddedBackend:
    """An embedded index, which knows its own vectors and their models."""

    most_hits = 1_000_000

    def __init__(self, index: EmbeddedIndex) -> None:
        self.index = index

    def rank(self, query: SearchQuery, vectors: Vectors | None = None) -> list[Hit]:
        return self.index.rank(query, field=vectors.stored if vectors else None)

    def with_snippet(self, hit: Hit, query: str) -> Hit:
        return self.index.with_snippet(hit, query)

    def vectors(self, expected: Sequence[str]) -> list[Vectors]:
        return [Vectors(field.name, field.model, field) for field in self.index.vector_fields()]


class IndexerBackend:
    """An index on a server, asked through a started indexer."""

    most_hits = 1000

    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self._sample: list[Hit] = []

    def rank(self, query: SearchQuery, vectors: Vectors | None = None) -> list[Hit]:
        return self._indexer.search(query)

    def with_snippet(self, hit: Hit, query: str) -> Hit:
        return hit if hit.snippet else with_snippet(hit, query, Recipe())

    def vectors(self, expected: Sequence[str]) -> list[Vectors]:
        if expected and not self._sample:
            self._sample = self._indexer.search(SearchQuery(limit=_SAMPLE_SIZE))
        return [Vectors(name, self._commonest_model(name)) for name in expected]

    def _commonest_model(self, field: str) -> str | None:
        models: Counter[str] = Counter()
        for hit in self._sample:
            value = hit.fields.get(field + MODEL_SUFFIX)
            values = value if isinstance(value, list) else [value]  # Solr gives a list for a field that it guessed.
            models.update(each for each in values if isinstance(each, str))
        return models.most_common(1)[0][0] if models else None
