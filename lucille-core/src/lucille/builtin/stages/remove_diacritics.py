import unicodedata
from collections.abc import Iterator

import regex

from lucille import FieldName, Fields, FieldStage
from lucille.builtin.stages.text_values import convert_field

# In other scripts, such as Devanagari, Thai and kana, a mark is a vowel or makes another letter.
_MARKS = regex.compile(r"(?V1)[\p{M}&&[\p{Inherited}\p{Cyrillic}\p{Hebrew}\p{Arabic}\p{Syriac}]--[\u3099\u309a]]+")


class RemoveDiacritics(FieldStage):
    """Strips accents from every value.

    Ligatures and other compatibility forms are spelt out too: `ﬁancée™` becomes `fianceeTM`. Letters that are no
    accented form of another, such as `ø` and `ß`, stay. So do the vowel signs of Indic scripts and Thai, and the
    voicing marks of kana.

    Example:
        { class: RemoveDiacritics, source: author, destination: author_folded }
    """

    stateless = True

    source: str
    """Field to read."""
    destination: FieldName | None = None
    """Field to set. The default is `source`."""

    def process_fields(self, batch: Iterator[Fields]) -> None:
        convert_field(batch, self.source, self.destination or self.source, _strip_marks)

    def fingerprint(self) -> str:
        return "keeps vowel signs"


def _strip_marks(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _MARKS.sub("", unicodedata.normalize("NFKD", text)))
