from functools import lru_cache
from operator import itemgetter

import regex

from lucille.java import is_blank, lower_each
from lucille_nlp.term_finder import Hit, TermFinder, TermIndex, whole_words

_is_alphabetic = lru_cache(maxsize=8192)(regex.compile(r"\p{Alphabetic}").match)
_END_THEN_TERM = itemgetter(2, 0)


class ExtractEntities(TermFinder):
    """Finds the terms of dictionaries inside text, and writes their payloads.

    Every occurrence counts, repeats and overlaps too, in the order in which they end. With `ignoreOverlaps`, longer
    hits push out shorter ones. `stopOnHit` keeps the first hit of each value. The time it takes depends on the length
    of the text and the number of hits, not on the number of terms.

    Example:
        { class: ExtractEntities, source: [body], dest: [places], dictionaries: ["places.csv"], ignoreCase: true }
    """

    stateless = True

    only_whitespace_separated: bool = False
    """Whether a term counts only between white space, so not next to punctuation or digits."""

    def build_index(self) -> TermIndex:
        return self.read_index(fold=lower_each) if self.ignore_case else self.read_index()

    def find(self, texts: list[str]) -> list[Hit]:
        found = []
        for text in texts:
            hits = self._index.find(text)
            if self.only_whitespace_separated:
                hits = whole_words(hits, text, lambda character: not is_blank(character))
            elif self.only_whole_words:
                hits = whole_words(hits, text, _is_alphabetic)
            hits.sort(key=_END_THEN_TERM)
            if self.stop_on_hit:
                del hits[1:]
            found += _longest(hits, len(text)) if self.ignore_overlaps else hits
        return found


def _longest(hits: list[Hit], length: int) -> list[Hit]:
    """Keeps each hit that no longer one overlaps, nor an equally long one to its left."""
    taken = bytearray(length)
    spans = set()
    for start, end in sorted({hit[1:] for hit in hits}, key=lambda span: (span[0] - span[1], span[0])):
        if not taken[start] and not taken[end - 1]:  # A span at least as long cannot lie strictly inside this one.
            taken[start:end] = b"\1" * (end - start)
            spans.add((start, end))
    return [hit for hit in hits if hit[1:] in spans]
