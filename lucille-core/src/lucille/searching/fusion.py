"""Making one ranking of several."""

import dataclasses
from collections.abc import Iterable, Sequence

from lucille.components.search import Hit

FUSION_DEPTH = 100
"""The fewest hits that each ranking is asked for."""


def fuse_by_relative_score(rankings: Sequence[Sequence[Hit]]) -> list[Hit]:
    """The mean of a document's scores, with each ranking scaled from 0 for its last to 1 for its first."""
    fused: dict[tuple[str, str], Hit] = {}
    for ranking in filter(None, rankings):
        lowest, highest = ranking[-1].score, ranking[0].score
        for hit in ranking:
            share = ((hit.score - lowest) / (highest - lowest) if highest > lowest else 1) / len(rankings)
            earlier = fused.get((hit.index, hit.id), dataclasses.replace(hit, score=0))
            fused[hit.index, hit.id] = dataclasses.replace(earlier, score=earlier.score + share)
    # Ties are broken as trec_eval breaks them, so that it judges the order that people see.
    return sorted(fused.values(), key=lambda hit: (hit.score, hit.id), reverse=True)


def fuse_by_score(hits: Iterable[Hit]) -> list[Hit]:
    """Each document once, with its best score."""
    best: dict[tuple[str, str], Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault((hit.index, hit.id), hit)
    return list(best.values())
