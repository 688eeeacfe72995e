import math
import re
from decimal import Decimal
from typing import Literal, NamedTuple

import regex

from lucille import ConfigError, Document, PairedFields, Stage, StageError


class _Spelling(NamedTuple):
    """How a locale writes numbers. Spaces may separate the thousands in any of them."""

    decimal: str
    groups: str


_POINT = _Spelling(".", ",")
_POINT_AND_APOSTROPHE = _Spelling(".", "'’")
_COMMA = _Spelling(",", ".")
_COMMA_AND_SPACE = _Spelling(",", "")
_LOCALES = {
    locale: spelling
    for spelling, locales in {
        _POINT: "en fil ga he hi ja ko ms mt th zh es-419 es-do es-gt es-hn es-mx es-ni es-pa es-pe es-pr es-sv es-us",
        _POINT_AND_APOSTROPHE: "de-ch de-li it-ch",
        _COMMA: "ca da de el es hr id is it nl pt ro sl sr tr vi en-at en-be en-de en-dk en-nl",
        _COMMA_AND_SPACE: "af be bg cs et fi fr hu lt lv nb nn no pl ru sk sv uk en-fi en-se en-za",
    }.items()
    for locale in locales.split()
}
_MAX_LENGTH = 400
_CURRENCY = regex.compile(r"^([-+−(]?)\s*\p{Sc}\s*|\s*\p{Sc}(\)?)$")


class ParseNumber(PairedFields, Stage):
    """Turns text such as `12.50`, `12,50` or `1 234,5` into numbers, as a stated locale writes them.

    It never guesses: in `en`, `12,50` fails its document, and `1,250` is 1250. A sign, an exponent, a currency symbol
    and the brackets of a negative amount are understood. Blank text gives no value, and numbers are kept.

    Example:
        { class: ParseNumber, source: [price], dest: [price], locale: de }
    """

    stateless = True

    locale: str
    """How the numbers are written, as a language with an optional region: `en`, `de`, `fr`, `de-CH`, `es-MX`."""
    type: Literal["float", "integer"] = "float"
    """What the numbers become. With `integer`, a fraction fails its document."""

    def __post_init__(self) -> None:
        tag = self.locale.lower().replace("_", "-")
        if not (spelling := _LOCALES.get(tag) or _LOCALES.get(tag.partition("-")[0])):
            raise ConfigError(
                "is not a known locale. Name one that writes numbers in the same way: "
                "en (1,234.5), de (1.234,5), fr (1 234,5) or de-CH (1'234.5)",
                at="locale",
            )
        self._example = f"1{spelling.groups[:1] or ' '}234{spelling.decimal}5"
        group = f"(?P<group>[{spelling.groups} \xa0\u202f\u2009])"
        thousands = rf"[1-9][0-9]{{0,2}}{group}(?:[0-9]{{3}}(?P=group))*[0-9]{{3}}"
        lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if spelling is _POINT else ""
        self._match = re.compile(
            rf"(?P<sign>[-+−]?)(?P<whole>{thousands}{lakhs}|[0-9]*)"
            rf"(?:[{spelling.decimal}](?P<fraction>[0-9]+))?(?P<exponent>[eE][-+]?[0-9]{{1,3}})?"
        ).fullmatch

    def process_document(self, doc: Document) -> None:
        for source, dest in self.pairs:
            values = [each for each in doc.get_list(source) if each is not None]
            if numbers := [self._convert(value, source) for value in values if str(value).strip()]:
                doc.update(dest, self.update_mode, *numbers)
            elif values and dest == source:
                del doc[source]

    def _convert(self, value: object, field: str) -> int | float:
        shown = f'"{field}" holds {value!r:.60}'
        number = None
        if isinstance(value, str):
            number = self._read(value)
        elif isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            number = Decimal(str(value))
        if number is None or not math.isfinite(number):
            raise StageError(f'{shown}, which is no number in the locale "{self.locale}" ({self._example})')
        is_whole = number == int(number)
        if self.type == "integer":
            if not is_whole:
                raise StageError(f"{shown}, which is no integer")
            return int(number)
        if is_whole and Decimal(repr(float(number))) != number:
            raise StageError(f"{shown}, which has more digits than a float can hold; set type: integer")
        return float(number)

    def _read(self, text: str) -> Decimal | None:
        if len(text := text.strip()) > _MAX_LENGTH:
            return None
        text = _CURRENCY.sub(r"\1\2", text, count=1)
        if text.startswith("(") and text.endswith(")"):
            text = f"-{text[1:-1]}"
        if not (parts := self._match(text)) or not (parts["whole"] or parts["fraction"]):
            return None
        sign = "" if parts["sign"] in ("", "+") else "-"
        whole = re.sub("[^0-9]", "", parts["whole"])
        return Decimal(f"{sign}{whole or 0}.{parts['fraction'] or 0}{parts['exponent'] or ''}")
