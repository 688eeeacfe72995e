"""Queries for format 1, whose full-text index held the text and left its analysis to FTS5."""

import itertools
import re
import unicodedata

from lucille.embedded.analyzer import STOP_WORDS
from lucille.embedded.keywords import MAX_QUERY_WORDS, Keywords, Phrase
from lucille.embedded.letters import UNSPACED

_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_VARIANT_LETTERS = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+")
_INVISIBLE = re.compile("[\u00ad\ufe00-\ufe0f]")


def parse_for_format_1(query: str) -> Keywords:
    """The query in words that FTS5 has yet to stem."""
    letters = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in plain_letters(query))
    words = _UNSPACED_RUN.sub(r" \1 ", letters).split()[:MAX_QUERY_WORDS]
    telling = {word for word in words if word.lower() not in STOP_WORDS} or set(words)
    phrases = [phrase for word in words if word in telling for phrase in _phrases(word)]
    pairs: list[Phrase] = [
        (first, second)
        for first, second in itertools.pairwise(words)
        if first in telling and second in telling and not _UNSPACED_RUN.search(first + second)
    ]
    return Keywords(phrases[: 2 * MAX_QUERY_WORDS], pairs)


def _phrases(word: str) -> list[Phrase]:
    if len(word) > 1 and _UNSPACED_RUN.match(word):
        return list(itertools.pairwise(word))
    return [(word,)]


def plain_letters(text: str) -> str:
    """The text as format 1 indexed it: composed, with ligatures and wide letters spelt out."""
    text = _VARIANT_LETTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", text)
