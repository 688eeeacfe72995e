"""One search of an embedded index by meaning. For several, `lucille.open_index` keeps the model loaded."""

import lucille
from lucille import EmbeddedIndex, Hit


def semantic_search(index: EmbeddedIndex, query: str, limit: int = 10) -> list[Hit]:
    """The documents whose vectors are nearest to the query's, with their cosine as the score."""
    with lucille.open_index(index.path) as opened:
        return opened.search(query, limit, mode="semantic")


def hybrid_search(index: EmbeddedIndex, query: str, limit: int = 10) -> list[Hit]:
    """The keyword and the semantic ranking in one, by scaled scores. A document that is first in both scores 1."""
    with lucille.open_index(index.path) as opened:
        return opened.search(query, limit, mode="hybrid")
