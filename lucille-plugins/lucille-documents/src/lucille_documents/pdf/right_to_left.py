"""Mends text in Arabic and Hebrew script, which a PDF stores in the order in which it is drawn."""

import itertools
import re
from collections.abc import Iterable

_LETTER = re.compile("[\u05d0-\u05ea\u0620-\u064a\u066e-\u06d3\ufb1d-\ufdff\ufe70-\ufefc]")
_OTHER_LETTER = re.compile("[A-Za-z]")
_ARABIC_WORD = re.compile("[\u0620-\u064a\u066e-\u06d3]+")


def prevails(text: str) -> bool:
    return not text.isascii() and len(_LETTER.findall(text)) > len(_OTHER_LETTER.findall(text))


def is_arabic(text: str) -> bool:
    return _ARABIC_WORD.search(text) is not None


def in_reading_order(texts: list[str]) -> list[str]:
    """Reverses a line's pieces, which come from left to right. A run of Latin words keeps its order."""
    runs = [list(run) for _, run in itertools.groupby(texts, lambda text: _LETTER.search(text) is not None)]
    ordered = []
    for run in reversed(runs):
        text = "".join(run)
        before, after = (" " if edge.isspace() else "" for edge in (text[-1:], text[:1]))
        ordered.append(f"{before}{text.strip()}{after}" if text.strip() else text)
    return ordered


def ligature_spellings(glyphs: Iterable[str]) -> dict[str, str]:
    """Each word as it is extracted, with its right spelling, where the two differ.

    Extraction reverses the text character by character, and so also the letters of one glyph, such as lam and alef.
    """
    glyphs = list(glyphs)
    extracted = _ARABIC_WORD.findall("".join(glyphs))
    right = _ARABIC_WORD.findall("".join(glyph[::-1] if _ARABIC_WORD.fullmatch(glyph) else glyph for glyph in glyphs))
    pairs = list(zip(extracted, right, strict=True))
    also_right = {word for word, spelling in pairs if word == spelling}
    return {word: spelling for word, spelling in pairs if word not in also_right}


def respell(text: str, spellings: dict[str, str]) -> str:
    return _ARABIC_WORD.sub(lambda word: spellings.get(word[0], word[0]), text)
