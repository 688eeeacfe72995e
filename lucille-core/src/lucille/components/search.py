"""What an indexer is asked and what it answers in a search, and what an embedding stage does for one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable


@dataclass(frozen=True, kw_only=True)
class SearchQuery:
    """One question to an index: by words, or by a vector. With neither, it asks for any documents, in any order."""

    text: str | None = None
    """Plain text, never the engine's syntax. A document matches if it has any of the words."""
    vector: Sequence[float] | None = None
    """Asks for the documents whose `vector_field` is nearest to this, by cosine."""
    vector_field: str | None = None
    filters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each field, the values that it may have. They apply before the limit.

    A document passes if each field has one of its values, exactly, or is a list that holds one. Numbers and booleans
    are given as text, such as `12` and `true`. A field that a document lacks, or no values, lets nothing pass.
    """
    limit: int = 10

    def __post_init__(self) -> None:
        if self.text is not None and self.vector is not None:
            raise ValueError("a SearchQuery has text or a vector, not both")
        if (self.vector is None) != (self.vector_field is None):
            raise ValueError("a SearchQuery needs vector and vector_field together")


@dataclass(frozen=True)
class Hit:
    """A document that a search found."""

    id: str
    score: float
    """Higher is better. Scores compare only within one search."""
    fields: dict[str, Any]
    """The stored fields as JSON holds them, without vectors."""
    snippet: str = ""
    """One line of plain text around the best match. An indexer may leave it empty, and Lucille then makes it."""
    highlights: tuple[tuple[int, int], ...] = ()
    """Where the matches are: each is `snippet[start:end]`."""
    index: str = ""
    """The value of `indexOverrideField` under which it was written, or "" for the default index."""


@runtime_checkable
class EmbeddingStage(Protocol):
    """A stage that makes vectors, and can make one of a question, so that its index can be searched by meaning."""

    dest: str
    """The field that gets the vectors."""

    def query_embedder(self, model: str | None) -> AbstractContextManager[Callable[[str], Sequence[float]]]:
        """Gives a function that embeds a question, and keeps its model or client until the block ends.

        It is called on an instance that is not started. `model` is what the index's documents hold in `<dest>_model`,
        if anything. A stage that writes that field follows it rather than its own settings.
        """
