"""A keyword query, as the phrases that the full-text index is asked for."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from lucille.embedded.analyzer import Analyzer, Token, Word, analyzer_for

MAX_QUERY_WORDS = 300
MINOR_WEIGHT = 0.15
_MOST_TERMS_IN_A_PHRASE = 64

Phrase = tuple[str, ...]


@dataclass
class Keywords:
    """What a query looks for. A phrase is there as often as the query has it."""

    words: list[Phrase] = field(default_factory=list)
    minor: list[Phrase] = field(default_factory=list)
    """Pairs of neighbouring words, other ways to write a word, and the parts of `U.S.A.`. They count `MINOR_WEIGHT`."""


def parse(query: str, languages: Iterable[str]) -> Keywords:
    """The query as each language of an index would have it."""
    keywords = Keywords()
    for language in languages:
        own = _parse(query, analyzer_for(language))
        known_words, known_minor = set(keywords.words), set(keywords.minor)
        keywords.words += [phrase for phrase in own.words if phrase not in known_words]
        keywords.minor += [phrase for phrase in own.minor if phrase not in known_minor]
    return keywords


def without_stop_words(query: str) -> str:
    """The query without common English words, unless it has no others."""
    analyzer = analyzer_for("en")
    chunks = query.split()[:MAX_QUERY_WORDS]
    telling = [chunk for chunk in chunks if not all(_is_stop_word(w, chunk, analyzer) for w in analyzer.words(chunk))]
    return " ".join(telling) or query


def any_of(phrases: Iterable[Phrase]) -> str:
    """An FTS5 expression that any of the phrases satisfies. Each stands in quotes, so nothing in it is syntax."""
    return " OR ".join('"{}"'.format(" ".join(phrase).replace('"', " ")) for phrase in phrases)


def _parse(query: str, analyzer: Analyzer) -> Keywords:
    keywords = Keywords()
    words: list[Word] = []
    telling: list[bool] = []
    are_fragments: list[bool] = []
    for chunk in query.split():
        if len(words) >= MAX_QUERY_WORDS:
            break
        own = analyzer.words(chunk)[: MAX_QUERY_WORDS - len(words)]
        if len(own) > 1 and _is_identifier(chunk) and not any(word.unspaced for word in own):
            whole = _phrase(token for word in own for token in word.all_tokens())
            keywords.words += [whole] * min(len(own) - 1, 3)  # The whole should outweigh its parts in another order.
        telling += [not _is_stop_word(word, chunk, analyzer) for word in own]
        wholes = _telling_wholes(own, chunk, analyzer)
        keywords.words += [(token.term,) for token in wholes]
        are_fragments += [any(_is_within(word, token) for token in wholes) for word in own]
        words += own
    if query.isupper() and len(words) > 3:  # In a sentence that is all capitals, IT is only "it".
        telling = [tells and not word.tokens[0].term.endswith("_") for word, tells in zip(words, telling, strict=True)]
    if not any(telling):
        telling = [True] * len(words)

    for word, tells, is_fragment in zip(words, telling, are_fragments, strict=True):
        if tells and is_fragment:
            keywords.minor.append(_phrase(word.tokens))
        elif tells:
            keywords.words += _character_pairs(word) if word.unspaced else [_phrase(word.tokens)]
        keywords.minor += map(_phrase, word.variants if tells else word.joined_variants())
    for (first, first_tells), (second, second_tells) in itertools.pairwise(zip(words, telling, strict=True)):
        if first_tells and second_tells and not first.unspaced and not second.unspaced:
            keywords.minor.append(_phrase(first.tokens + second.all_tokens()))
    return Keywords(keywords.words[: 2 * MAX_QUERY_WORDS], [phrase for phrase in keywords.minor if phrase])


def _telling_wholes(words: list[Word], chunk: str, analyzer: Analyzer) -> list[Token]:
    """Joined forms such as `usa` for `U.S.A.`, which count in place of their parts. `can't` has only common parts."""
    return [
        whole
        for whole in analyzer.typed_as_one(chunk, words)
        if any(_is_within(word, whole) and not _is_stop_word(word, chunk, analyzer) for word in words)
    ]


def _is_within(word: Word, whole: Token) -> bool:
    return whole.start <= word.tokens[0].start < whole.end


def _is_identifier(chunk: str) -> bool:
    """Whether its words belong together in this order, as in `CVE-2021-44228`, `3.11.2` and `MAX_SIZE`."""
    return any(character == "_" or character.isdecimal() for character in chunk)


def _is_stop_word(word: Word, chunk: str, analyzer: Analyzer) -> bool:
    text = chunk[word.tokens[0].start : word.tokens[-1].end]
    return text.lower() in analyzer.stop_words and word.variants == word.joined_variants()


def _character_pairs(word: Word) -> list[Phrase]:
    """The overlapping pairs of characters that stand in for words where a script has no spaces."""
    terms = [token.term for token in word.tokens]
    return list(itertools.pairwise(terms)) or [tuple(terms)]


def _phrase(tokens: Iterable[Token]) -> Phrase:
    return tuple(token.term for token in itertools.islice(tokens, _MOST_TERMS_IN_A_PHRASE))
