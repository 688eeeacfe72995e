"""What is particular to format 1, whose full-text index held the text and left its analysis to FTS5."""

import itertools
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from lucille.embedded.analyzer import STOP_WORDS
from lucille.embedded.keywords import MAX_QUERY_WORDS, Keywords, Phrase
from lucille.embedded.letters import UNSPACED
from lucille.embedded.skipping import Place, find_skipped
from lucille.embedded.texts import CHILDREN, TextFinder

_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_VARIANT_LETTERS = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+")
_INVISIBLE = re.compile("[\u00ad\ufe00-\ufe0f]")
_COULD_BE_NO_TEXT = re.compile("[!-~]+")


def parse_for_format_1(query: str) -> Keywords:
    """The query in words that FTS5 has yet to stem."""
    letters = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in _plain_letters(query))
    words = _UNSPACED_RUN.sub(r" \1 ", letters).split()[:MAX_QUERY_WORDS]
    telling = {word for word in words if word.lower() not in STOP_WORDS} or set(words)
    phrases = [phrase for word in words if word in telling for phrase in _phrases(word)]
    pairs: list[Phrase] = [
        (first, second)
        for first, second in itertools.pairwise(words)
        if first in telling and second in telling and not _UNSPACED_RUN.search(first + second)
    ]
    return Keywords(phrases[: 2 * MAX_QUERY_WORDS], pairs)


def skipped_values(
    fields: Mapping[str, Any], searched_text: str, finder: TextFinder
) -> tuple[frozenset[str], tuple[Place, ...]]:
    """Finds the bytes, datetimes and models' names in a stored document: those that its text leaves out."""
    lines = set(searched_text.split("\n"))

    def is_skipped(place: Place, value: object) -> bool:
        field = place[2] if place[0] == CHILDREN and len(place) > 2 else place[0]
        is_left_out = isinstance(value, str) and value not in lines and bool(_COULD_BE_NO_TEXT.fullmatch(value))
        return is_left_out and finder.is_searched(str(field))

    return find_skipped(fields, is_skipped)


def _phrases(word: str) -> list[Phrase]:
    if len(word) > 1 and _UNSPACED_RUN.match(word):
        return list(itertools.pairwise(word))
    return [(word,)]


def _plain_letters(text: str) -> str:
    text = _VARIANT_LETTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", text)
