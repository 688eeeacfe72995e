"""What ExtractEntities and ExtractEntitiesFST have in common."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from lucille import Document, Encoding, FieldName, PairedFields, ReadsFiles, Stage, setting
from lucille.java import plain_spaces, read_dictionary

Hit = tuple[int, int, int]
"""The number of a term, and where it starts and ends in a text."""

# A DFA searches several times faster, but takes up to a kilobyte for each byte of the terms.
_MOST_BYTES_IN_DFA = 100_000


class Entry(NamedTuple):
    term: str
    payload: str
    pattern: str
    """What to look for in text that has been folded."""


class TermIndex:
    """Terms, numbered in code point order, with their payloads and an automaton that finds them."""

    def __init__(self, entries: Iterable[Entry], fold: Callable[[str], str]) -> None:
        firsts: dict[str, Entry] = {}
        for entry in entries:
            firsts.setdefault(entry.term, entry)
        self.terms = sorted(firsts)
        self.payloads = [firsts[term].payload for term in self.terms]
        is_small = sum(len(term.encode()) for term in self.terms) <= _MOST_BYTES_IN_DFA
        self._fold = fold
        self._automaton = AhoCorasick(
            (firsts[term].pattern for term in self.terms),
            store_patterns=False,
            implementation=Implementation.DFA if is_small else Implementation.ContiguousNFA,
        )

    def find(self, text: str) -> list[Hit]:
        """Every occurrence, overlapping ones included."""
        return self._automaton.find_matches_as_indexes(self._fold(plain_spaces(text)), overlapping=True)


def whole_words(hits: Iterable[Hit], text: str, joins: Callable[[str], object]) -> list[Hit]:
    """The hits with no neighbouring character that `joins` them to more text."""
    length = len(text)
    return [
        (number, start, end)
        for number, start, end in hits
        if not (start and joins(text[start - 1])) and not (end < length and joins(text[end]))
    ]


class TermFinder(PairedFields, ReadsFiles, Stage):
    """A stage that finds the terms of dictionaries in text. A subclass says which occurrences count."""

    dictionaries: list[str]
    """Files with a term on each line, then optionally a comma and its payload. Of duplicates, the first counts."""
    encoding: Encoding = "utf-8"
    """The encoding of files that have no byte-order mark."""
    separator: str | None = setting(None, min_length=1, max_length=1)
    """What separates their cells. By default a comma, unless most terms are followed by a semicolon or a tab."""
    use_payloads: bool = True
    """Whether `dest` gets the payloads or the terms. A term alone on its line is its own payload."""
    entity_field: FieldName | None = None
    """With `usePayloads`, a field that gets the terms as well."""
    ignore_case: bool = False
    """Whether letter case is ignored."""
    only_whole_words: bool = True
    """Whether a term counts only where no letter touches it. Text without spaces, such as Japanese, needs false."""
    ignore_overlaps: bool = False
    """Whether only one of several overlapping hits counts."""
    stop_on_hit: bool = False
    """Whether to stop at the first hit."""

    def build_index(self) -> TermIndex:
        raise NotImplementedError

    def find(self, texts: list[str]) -> list[Hit]:
        """The hits that count in the values of one field, in order."""
        raise NotImplementedError

    def read_index(self, fold: Callable[[str], str] = str, spell: Callable[[str], str] = str) -> TermIndex:
        """Indexes the files. Terms and text are compared through `fold`, and terms are reported through `spell`."""
        entries = (
            Entry(spell(term), rest[0] if rest else spell(term), fold(term))
            for path in self.dictionaries
            for term, *rest in read_dictionary(
                self.context.open, path, encoding=self.encoding, separator=self.separator
            )
            if term
        )
        return TermIndex(entries, fold)

    def start(self) -> None:
        files = (tuple(self.dictionaries), self.encoding, self.separator, self.fetcher_class)
        self._index = self.context.shared((type(self).__qualname__, files, self.ignore_case), self.build_index)

    def process_document(self, doc: Document) -> None:
        terms = self._index.terms
        results = self._index.payloads if self.use_payloads else terms
        for source, dest in self.pairs:
            if hits := self.find(doc.get_string_list(source)):
                doc.update(dest, self.update_mode, *[results[number] for number, _, _ in hits])
                if self.entity_field and self.use_payloads:
                    doc.update(self.entity_field, self.update_mode, *[terms[number] for number, _, _ in hits])

    def fingerprint(self) -> str:
        return f"{self.context.hash_files(self.dictionaries)} with plain spaces"
