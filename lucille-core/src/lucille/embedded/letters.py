"""What kind of character each one is, and how people type a word when they leave out its accents and marks."""

import re
import unicodedata
from collections.abc import Callable

# Thai and Lao, Myanmar, Khmer, Hangul, kana and Han. Hangul has spaces, but glues particles to its words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\uac00-\ud7af\u3005-\u3007\u3040-\u30ff"
    "\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U000323af"
)
_IS_UNSPACED = re.compile(f"[{UNSPACED}]").match
# Soft hyphens, joiners, direction marks and variation selectors.
_INVISIBLE = re.compile("[\u00ad\u061c\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef]")
# The points of Hebrew, and the vowel signs and the stretching line of Arabic.
_POINTS = re.compile("[\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_CYRILLIC = re.compile("[\u0400-\u052f]")
# These have no accent that Unicode can take off.
_TYPED_AS = {
    "ł": "l",
    "ø": "o",
    "đ": "d",
    "ð": "d",
    "ħ": "h",
    "ŧ": "t",
    "ŋ": "n",
    "\u0131": "i",
    "\u0259": "e",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
    "\u03c2": "\u03c3",
    "\u0451": "\u0435",
    "\u0450": "\u0435",
    "\u045d": "\u0438",
    **dict.fromkeys("\u0622\u0623\u0625\u0671", "\u0627"),  # Alef with a hamza or a madda.
    **dict.fromkeys("\u0649\u06cc", "\u064a"),  # Yeh without dots, and as Persian writes it.
    "\u0629": "\u0647",
    "\u06a9": "\u0643",  # Teh marbuta, and the Persian kaf.
}


class _Translation(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = translated = self._translate(chr(code))
        return translated


def _kind_of(character: str) -> str:
    category = unicodedata.category(character)
    if _INVISIBLE.match(character):
        return "m"
    if character in "+#":
        return character
    if category[0] == "N" and not _IS_UNSPACED(character):
        return "9" if category == "Nd" else "n"
    if category[0] not in "LMN" or character in "\u02b9\u02bb\u02bc":  # Apostrophes that Unicode calls letters.
        return " "
    if _IS_UNSPACED(character):
        return "v" if character in "\u3099\u309a\uff9e\uff9f" or "\u1160" <= character <= "\u11ff" else "c"
    return {"Lu": "A", "Lt": "A", "Ll": "a"}.get(category, "m" if category[0] == "M" else "x")


def _plain_form(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if _CYRILLIC.match(character):  # Its letters with a breve are letters of their own.
        return _TYPED_AS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    base = _ACCENTS.sub("", decomposed) if _ACCENTS.search(decomposed) else character
    return _TYPED_AS.get(base, base)


_KINDS = _Translation(_kind_of)
_PLAIN_FORMS = _Translation(_plain_form)


def kinds(text: str) -> str:
    """The text with each character replaced by its kind, so that a pattern can find words in any script.

    `A` is a capital, `a` a small letter, `x` a letter without case, `m` a mark, `9` a digit and `n` another number.
    `c` is a character of a script without spaces, and `v` a part of the one before. `+` and `#` stay, and all else is
    a space.
    """
    return text.translate(_KINDS)


def lower_case(word: str) -> str:
    """The word in small letters, with ligatures and wide letters spelt out, and without optional marks."""
    if word.isascii():
        return word.lower()
    word = unicodedata.normalize("NFKC", _INVISIBLE.sub("", word)).replace("\u0130", "i").casefold()
    return unicodedata.normalize("NFC", _POINTS.sub("", word)).replace(" ", "")


def without_accents(word: str) -> str:
    """A word from `lower_case`, as it is typed on a keyboard that lacks its accents."""
    return word if word.isascii() else word.translate(_PLAIN_FORMS)
