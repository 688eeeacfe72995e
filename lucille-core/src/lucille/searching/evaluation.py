"""Asking an index a test collection's queries, and measuring the answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean

from lucille.components.search import Hit
from lucille.embedded.filters import Filters
from lucille.java import as_text
from lucille.searching.index import SearchIndex
from lucille.searching.judgments import Grades
from lucille.searching.measures import DEPTH, measure


@dataclass
class Evaluation:
    """How well one index answered in one mode."""

    by_query: dict[str, dict[str, float]] = field(default_factory=dict)
    found_judged: bool = False
    """Whether any hit was a judged document. If none was, the ids probably do not fit."""
    found_id_field: bool = False
    example_id: str | None = None

    def mean(self, name: str) -> float:
        return fmean(measures[name] for measures in self.by_query.values())


def evaluate(
    index: SearchIndex,
    queries: Mapping[str, str],
    qrels: Mapping[str, Grades],
    *,
    mode: str,
    id_field: str | None,
    filters: Filters,
) -> Evaluation:
    """Measures each query, which must have judgments. With `id_field`, a document ranks as its best passage does."""
    evaluation = Evaluation()
    judged_ids = {doc_id for grades in qrels.values() for doc_id in grades}
    for query_id, text in queries.items():
        limit = DEPTH
        while True:
            hits = index.rank(text, limit, mode=mode, filters=filters)
            scores: dict[str, float] = {}
            for hit in hits:
                scores.setdefault(_judged_id(hit, id_field), hit.score)
            if len(scores) >= DEPTH or len(hits) < limit or limit >= index.backend.most_hits:
                break
            limit = min(4 * limit, index.backend.most_hits)
        evaluation.by_query[query_id] = measure(scores, qrels[query_id])
        evaluation.found_judged |= not judged_ids.isdisjoint(scores)
        evaluation.example_id = evaluation.example_id or next(iter(scores), None)
        evaluation.found_id_field |= id_field in (None, "id") or any(id_field in hit.fields for hit in hits)
    return evaluation


def _judged_id(hit: Hit, id_field: str | None) -> str:
    """The id by which a hit is judged: that in `id_field`, or its own if it was not split and so lacks the field."""
    value = hit.fields.get(id_field) if id_field else None
    if isinstance(value, list):
        value = value[0] if value else None
    return hit.id if value is None else as_text(value)
