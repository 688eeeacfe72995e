"""What is particular to format 1, whose full-text index held the text and left its analysis to FTS5."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from lucille.embedded.analyzer import STOP_WORDS
from lucille.embedded.keywords import MAX_QUERY_WORDS, Keywords, Phrase
from lucille.embedded.letters import UNSPACED
from lucille.embedded.texts import TextFinder, with_children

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


def skipped_keys(fields: Mapping[str, Any], searched_text: str, finder: TextFinder) -> set[str]:
    """The keys of the bytes, datetimes and models' names in a stored document: those that its text leaves out."""
    lines = set(searched_text.split("\n"))
    return {
        key
        for owner in with_children(fields)
        for name, value in owner.items()
        if finder.is_searched(name)
        for key, text in _strings(name, value)
        if text not in lines and _COULD_BE_NO_TEXT.fullmatch(text)
    }


def _strings(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(key, item)
    elif isinstance(value, dict):
        for inner_key, item in value.items():
            yield from _strings(inner_key, item)


def _phrases(word: str) -> list[Phrase]:
    if len(word) > 1 and _UNSPACED_RUN.match(word):
        return list(itertools.pairwise(word))
    return [(word,)]


def _plain_letters(text: str) -> str:
    text = _VARIANT_LETTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", text)
