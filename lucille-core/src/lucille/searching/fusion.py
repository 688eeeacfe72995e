"""Making one ranking of several."""

import dataclasses
from collections.abc import Iterable, Sequence

from lucille.components.search import Hit

FUSION_DEPTH = 100
"""How many hits of each ranking count in a fused score. A search with a larger limit only adds hits after those."""


def fuse_by_relative_score(rankings: Sequence[Sequence[Hit]]) -> list[Hit]:
    """The mean of a document's scores, with each ranking scaled from 1 for its first to 0 for its hundredth or last.

    A document that is further down in every ranking gets the best of its scaled scores, which is at most 0.
    """
    hits: dict[tuple[str, str], Hit] = {}
    sums: dict[tuple[str, str], float] = {}
    further_down: dict[tuple[str, str], float] = {}
    for ranking in filter(None, rankings):
        highest, lowest = ranking[0].score, ranking[:FUSION_DEPTH][-1].score
        for position, hit in enumerate(ranking):
            key = hit.index, hit.id
            hits.setdefault(key, hit)
            scaled = (hit.score - lowest) / (highest - lowest or 1)
            if position < FUSION_DEPTH:
                sums[key] = sums.get(key, 0) + (scaled if highest > lowest else 1) / len(rankings)
            else:
                further_down[key] = max(scaled, further_down.get(key, scaled))
    fused = [dataclasses.replace(hits[key], score=score) for key, score in (further_down | sums).items()]
    # Ties are broken as trec_eval breaks them, so that it judges the order that people see.
    return sorted(fused, key=lambda hit: (hit.score, hit.id), reverse=True)


def fuse_by_score(hits: Iterable[Hit]) -> list[Hit]:
    """Each document once, with its best score."""
    best: dict[tuple[str, str], Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault((hit.index, hit.id), hit)
    return list(best.values())
