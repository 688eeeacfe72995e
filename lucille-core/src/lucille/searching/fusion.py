"""Making one ranking of several."""

import dataclasses
from collections.abc import Iterable, Sequence

from lucille.components.search import Hit

FUSION_DEPTH = 100
"""The fewest hits that each ranking is asked for."""
_DAMPING = 60  # The usual constant of reciprocal rank fusion.


def fuse_by_rank(rankings: Sequence[Sequence[Hit]]) -> list[Hit]:
    """Reciprocal rank fusion, for scores that do not compare. A document that is first in each ranking scores 1."""
    fused: dict[tuple[str, str], Hit] = {}
    for ranking in rankings:
        for rank, hit in enumerate(ranking, start=1):
            share = (_DAMPING + 1) / (_DAMPING + rank) / len(rankings)
            earlier = fused.get((hit.index, hit.id), dataclasses.replace(hit, score=0))
            fused[hit.index, hit.id] = dataclasses.replace(earlier, score=earlier.score + share)
    # Ties are common here. They are broken as trec_eval breaks them, so that it judges the order that people see.
    return sorted(fused.values(), key=lambda hit: (hit.score, hit.id), reverse=True)


def fuse_by_score(hits: Iterable[Hit]) -> list[Hit]:
    """Each document once, with its best score."""
    best: dict[tuple[str, str], Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault((hit.index, hit.id), hit)
    return list(best.values())
