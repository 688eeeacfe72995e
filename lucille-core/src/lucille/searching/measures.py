"""The measures of a ranking's quality, as trec_eval defines them, and a test of the difference between two."""

import itertools
import math
import random
from collections.abc import Mapping, Sequence

DEPTH = 100
"""How many documents of each ranking are judged."""
MEASURES = ("nDCG@10", "recall@100", "MRR")

_SHUFFLES = 10_000
_LOWEST_BIT = bytes(number & 1 for number in range(256))


def measure(scores: Mapping[str, float], grades: Mapping[str, int]) -> dict[str, float]:
    """Each of MEASURES for one query. Documents with equal scores stand in falling order of id, as in trec_eval."""
    ranking = sorted(scores, key=lambda doc_id: (scores[doc_id], doc_id), reverse=True)[:DEPTH]
    found = [max(grades.get(doc_id, 0), 0) for doc_id in ranking]
    ideal = sorted((grade for grade in grades.values() if grade > 0), reverse=True)
    ranks = [rank for rank, grade in enumerate(found, 1) if grade]
    if not ranks:
        return dict.fromkeys(MEASURES, 0.0)
    return {"nDCG@10": _gain(found) / _gain(ideal), "recall@100": len(ranks) / len(ideal), "MRR": 1 / ranks[0]}


def p_value(differences: Sequence[float]) -> float:
    """How often chance alone gives so large a mean difference: a two-sided paired randomization test."""
    changed = [difference for difference in differences if difference]
    total = sum(changed)
    chance = random.Random(0)
    as_large = 0
    for _ in range(_SHUFFLES):
        swapped = itertools.compress(changed, chance.randbytes(len(changed)).translate(_LOWEST_BIT))
        if abs(total - 2 * sum(swapped)) >= abs(total) - 1e-9:
            as_large += 1
    return (as_large + 1) / (_SHUFFLES + 1)


def _gain(grades: Sequence[int]) -> float:
    """The discounted cumulative gain of the first ten."""
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:10], 1))
