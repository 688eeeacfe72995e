"""The analyzer, which turns text into the terms that the embedded index holds and is asked for."""

import functools
import re
import unicodedata
from typing import NamedTuple

import Stemmer  # type: ignore[import-not-found]

from lucille.embedded.letters import kinds, lower_case, without_accents

ANALYZER_VERSION = f"4, Snowball {Stemmer.version()}, Unicode {unicodedata.unidata_version}"
"""Names all that decides a document's terms. Raise the number with a change to them here, in `letters` or `texts`."""
STOP_WORDS = frozenset(
    "a about also am an and any are as at be been being both but by can could did do does each for from had has "  # noqa: SIM905
    "have having he her him his how i if in into is it its me might must my of on or other our s shall she should "
    "so some such t than that the their them then there these they this those to us very was we were what when "
    "where which who whom whose why will with would you your".split()
)

# These patterns match a text's `kinds`.
_WORD = re.compile(r"(?P<unspaced>(?:c[vm]*)+)|[Aax9n][Aax9nm]*(?P<sign>(?<=[Aa])(?:\+\+|#)(?![Aax+#]))?")
_LETTERS_OR_DIGITS = re.compile(r"[Aax][Aaxm]*|9+|n+")
_CAMEL_CASE_PART = re.compile(r"9+|n+|(?:Am*)+?(?=Am*am*a)|(?:Am*)+[axm]*|[ax][axm]*")
_CHARACTER = re.compile(r"c[vm]*")
_CHARACTER_WITH_MARK = re.compile("c[vm]")

# ASCII without a sign, a hyphen before a letter, or a capital after a letter or apostrophe: its words have no variants.
_PLAIN_CHUNK = re.compile(r"(?:(?<![A-Za-z'])[A-Z]|[a-z0-9!\"$-*,./:-@\[-`{-~]|-(?![A-Za-z]))++")
_PLAIN_PART = re.compile("[a-z]+|[0-9]+")
# A number, a price, or a code such as `XK-9117`. It has no variants either.
_CODE = re.compile(r"(?:([A-Za-z]+)-|([A-Z]+|[A-Z]?[a-z]+))?([0-9]+)(?:\.([0-9]+))?[,.;:]?")
# Kana, Han and Hangul, each character of which is its own term.
_PLAIN_RUN = re.compile("([\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fa5\uac00-\ud7a3]+)")

# Words that people also type as one: `don't`, `Node.js`, `U.S.A.`, `1,000`, and Hawaii with its okina. Other
# endings would make "well" of "we'll", and one more term of every file's name.
_TYPED_AS_ONE = re.compile(
    r"""(?<![a-z0-9]) (?:
        [a-z]++ (?: ['\u2019] (?:t|re|ve|m) | \. (?:js|net|io) | (?: \u02bb [a-z]++ )++ )
        | (?-i: [A-Z] (?: \. [A-Z] (?![A-Za-z0-9]) )++ )
        | (?<![0-9],) [0-9]{1,3} (?: , [0-9]{3} )++
    ) (?![a-z0-9])""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)

_LONGEST_CHUNK = 100_000
_PIECE = re.compile(rf".{{1,{_LONGEST_CHUNK}}}(?!\S)|.{{1,{_LONGEST_CHUNK}}}", re.DOTALL)
_LONGEST_CACHED = 100
_LONGEST_CACHED_CODE = 4
_MOST_CACHED = 200_000
_APOSTROPHES = ("'", "\u2019")
_OKINA = "\u02bb"
_PLURAL_OF_ACRONYM = re.compile("[A-Z]{2,}s")
_SAME_STEMMER = {"nb": "no", "nn": "no", "bs": "sr", "hr": "sr"}


class Token(NamedTuple):
    """A term, and where in the text it comes from."""

    term: str
    start: int
    end: int


class Word(NamedTuple):
    """A word of a text, or a run of characters in a script that has no spaces."""

    tokens: list[Token]
    """The usual way to find it: `XR500` has `xr` and `500`."""
    variants: list[list[Token]]
    """Other ways: `get`, `user` and `account` for `getUserAccount`."""
    unspaced: bool = False

    def all_tokens(self) -> list[Token]:
        """The tokens of the word and of its variants, in the order in which they are indexed."""
        return [token for variant in self.variants for token in variant] + self.tokens

    def joined_variants(self) -> list[list[Token]]:
        """The variants that begin in an earlier word, as `dont` does for the `t` of `don't`."""
        return [variant for variant in self.variants if variant and variant[0].start < self.tokens[0].start]


class Analyzer(dict[str, str]):
    """Finds the words of one language. As a dict, it gives the terms of a chunk: a piece of text without spaces."""

    def __init__(self, language: str) -> None:
        self.stop_words = STOP_WORDS if language == "en" else frozenset()
        try:
            self._stem = Stemmer.Stemmer(_SAME_STEMMER.get(language, language), 0).stemWord
        except KeyError:
            self._stem = str

    def terms(self, text: str) -> str:
        """The terms of a text, with spaces between them."""
        if len(text) <= _LONGEST_CHUNK:
            return " ".join(map(self.__getitem__, text.split()))
        # A list of all the chunks would take ten times the text's memory.
        return " ".join(self.terms(piece[0]) for piece in _PIECE.finditer(text))

    def __missing__(self, chunk: str) -> str:
        # The first three cases give the same terms as the last, many times faster.
        if len(chunk) > _LONGEST_CACHED_CODE and (code := _CODE.fullmatch(chunk)):
            # These seldom come again, and would push the words out of the processor's cache.
            word, letters, number, fraction = code.groups("")
            return f"{self[word or letters.lower()]} {number} {fraction}".strip()
        if _PLAIN_CHUNK.fullmatch(chunk) and not _TYPED_AS_ONE.search(chunk):
            terms = " ".join([self._stem(part) or part for part in _PLAIN_PART.findall(chunk.lower())])
        elif _PLAIN_RUN.search(chunk) and not _CHARACTER_WITH_MARK.search(kinds(chunk)):
            pieces = enumerate(_PLAIN_RUN.split(chunk))
            terms = " ".join(" ".join(piece) if at % 2 else self[piece] for at, piece in pieces)
        else:
            terms = " ".join([token.term for word in self.words(chunk) for token in word.all_tokens()])
        if len(chunk) <= _LONGEST_CACHED:
            if len(self) >= _MOST_CACHED:
                self.clear()
            self[chunk] = chunk if terms == chunk else terms  # One string for both takes less memory and time.
        return terms

    def words(self, chunk: str) -> list[Word]:
        shape = kinds(chunk)
        words: list[Word] = []
        previous = None
        for found in _WORD.finditer(shape):
            if found["unspaced"]:
                characters = _CHARACTER.finditer(shape, *found.span())
                words.append(Word([Token(_plain(chunk[c.start() : c.end()]), *c.span()) for c in characters], [], True))
            elif (word := self._word(chunk, shape, found)).tokens:
                if previous and _could_be_one_word(chunk, previous, found):
                    joined = lower_case(chunk[previous.start() : previous.end()] + chunk[found.start() : found.end()])
                    word.variants.append([Token(self._term(joined), previous.start(), found.end())])
                words.append(word)
            previous = found
        if len(words) > 1:
            self._add_words_typed_as_one(chunk, words)
        return words

    def _add_words_typed_as_one(self, chunk: str, words: list[Word]) -> None:
        """Adds the joined form of a word such as `don't` or `Node.js`, as a variant of that word's last part."""
        if not (spans := [found.span() for found in _TYPED_AS_ONE.finditer(chunk)]):
            return
        starts = {word.tokens[0].start for word in words}
        ending_at = {word.tokens[-1].end: word for word in words}
        for start, end in spans:
            if start in starts and end in ending_at:
                joined = "".join(filter(str.isalnum, chunk[start:end].replace(_OKINA, "")))
                term = f"{joined.lower()}_" if self._is_acronym(joined) else self._term(joined.lower())
                ending_at[end].variants.append([Token(term, start, end)])

    def typed_as_one(self, chunk: str, words: list[Word]) -> list[Token]:
        """The variants of a chunk's words that stand for the whole of `don't`, `Node.js`, `U.S.A.` or `1,000`."""
        spans = {found.span() for found in _TYPED_AS_ONE.finditer(chunk)}
        joined = (variant[0] for word in words for variant in word.joined_variants())
        return [token for token in joined if (token.start, token.end) in spans]

    def _is_acronym(self, text: str) -> bool:
        """Whether it is a common word in capitals: IT is not "it"."""
        return len(text) > 1 and text.isupper() and text.lower() in self.stop_words

    def _word(self, chunk: str, shape: str, found: re.Match[str]) -> Word:
        start, end = found.start(), found.start("sign") if found["sign"] else found.end()
        text = chunk[start:end]
        parts = [part.span() for part in _LETTERS_OR_DIGITS.finditer(shape, start, end)]
        word = Word(self._tokens(chunk, parts), [])
        if found["sign"]:  # C++ is not C, but Notepad++ is also Notepad.
            signed = [Token(_plain(text) + found["sign"], *found.span())]
            return Word(signed, [word.tokens] if len(text) > 1 else [])
        if self._is_acronym(text):
            return Word([Token(f"{text.lower()}_", start, end)], [word.tokens])
        if "A" in shape[start + 1 : end]:
            camel_parts = [part.span() for part in _CAMEL_CASE_PART.finditer(shape, start, end)]
            if camel_parts != parts:
                word.variants.append(self._tokens(chunk, camel_parts))
            # The English stemmer takes the s only from a word with a vowel, such as URLs, and not from PDFs.
            if (
                _PLURAL_OF_ACRONYM.fullmatch(text)
                and (singular := self._term(text[:-1].lower())) != word.tokens[0].term
            ):
                word.variants.append([Token(singular, start, end)])
        if not text.isascii():
            # A stemmer knows some endings only by their accents, so a word that is typed without them has another stem.
            typed = self._tokens(chunk, parts, accents=False)
            if typed != word.tokens:
                word.variants.append(typed)
        return word

    def _tokens(self, chunk: str, spans: list[tuple[int, int]], *, accents: bool = True) -> list[Token]:
        normalize = lower_case if accents else _plain
        return [Token(term, start, end) for start, end in spans if (term := self._term(normalize(chunk[start:end])))]

    def _term(self, word: str) -> str:
        return without_accents(self._stem(word) or word)


@functools.cache
def analyzer_for(language: str) -> Analyzer:
    return Analyzer(language)


@functools.lru_cache(maxsize=4096)
def _plain(text: str) -> str:
    return without_accents(lower_case(text))


def _could_be_one_word(chunk: str, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether people also write the two without the mark between them, as with `e-mail`, `Wi-Fi` and `O'Brien`."""
    mark = chunk[first.end() : second.start()]
    is_name = mark in _APOSTROPHES and second[0].startswith("Aa")
    return len(first[0]) <= 2 and (mark == "-" or is_name) and set(first[0] + second[0]) <= {"A", "a", "m"}
