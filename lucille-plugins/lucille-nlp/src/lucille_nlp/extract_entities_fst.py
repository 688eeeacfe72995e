from operator import itemgetter

from lucille import setting
from lucille_nlp.term_finder import Hit, TermFinder, TermIndex, whole_words

_START_THEN_END = itemgetter(1, 2)


class ExtractEntitiesFST(TermFinder):
    """Finds the terms of dictionaries inside text, reading from left to right.

    It differs from ExtractEntities in its results. Hits come in the order in which they start, shorter first. With
    `ignoreOverlaps`, the longest hit at a position is taken and the search goes on after it. `stopOnHit` keeps the
    hits at the first such position in the whole field. Under `ignoreCase`, terms are written in lower case.

    Example:
        { class: ExtractEntitiesFST, source: [body], dest: [places], dictionaries: ["places.csv"] }
    """

    stateless = True

    dicts_sorted: bool = setting(False, tuning=True)
    """Whether the files are sorted. The results are the same either way."""

    def build_index(self) -> TermIndex:
        return self.read_index(fold=_lower_in_place, spell=str.lower) if self.ignore_case else self.read_index()

    def find(self, texts: list[str]) -> list[Hit]:
        found = []
        for text in texts:
            hits = self._index.find(text)
            if self.only_whole_words:
                hits = whole_words(hits, text, str.isalpha)
            hits.sort(key=_START_THEN_END)
            if self.ignore_overlaps:
                hits = _leftmost_longest(hits)
            if hits and self.stop_on_hit:
                return [hit for hit in hits if hit[1] == hits[0][1]]
            found += hits
        return found


def _lower_in_place(text: str) -> str:
    """Lower-cases text without moving any of it: İ is the one letter whose lower case is longer."""
    return text.replace("İ", "i").lower()


def _leftmost_longest(hits: list[Hit]) -> list[Hit]:
    kept: list[Hit] = []
    for hit in {hit[1]: hit for hit in hits}.values():
        if not kept or hit[1] >= kept[-1][2]:
            kept.append(hit)
    return kept
