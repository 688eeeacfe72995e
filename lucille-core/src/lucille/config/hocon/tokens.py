"""HOCON's words: keys, strings and numbers."""

import json
import re

from lucille.components.coercion import WrittenNumber
from lucille.config.hocon.syntax import Scalar, refusal
from lucille.errors import Origin
from lucille.java import as_text

SPACES = (
    " \t\v\f\x1c\x1d\x1e\x1f\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
RESERVED = '$"{}[]:=,+#`^?!@*&\\'
COMMENT = r"(?:#|//)[^\r\n]*"

QUOTED = r'(?s:""".*?""""*)|"(?:[^"\\\r\n]|\\.)*+"'
_ENDS_WORD = rf"\r\n/{re.escape(RESERVED)}"
# The one place for a plus sign outside quotes is a number's exponent.
WORD = rf"(?:-?[0-9]++\.?[0-9]*+[eE]\+(?=[0-9]))?(?:[^{SPACES}{_ENDS_WORD}]|/(?!/))++"
KEY = rf"(?:{QUOTED}|[^{_ENDS_WORD}]|/(?!/))++"

_KEYWORDS = {"true": True, "false": False, "null": None}
_NUMBER = re.compile(r"(?:-?[0-9]++\.?[0-9]*+|-\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_LONG_RANGE = 2**63


def parse_word(text: str) -> Scalar:
    """The value of text without quotes or spaces."""
    if text in _KEYWORDS:
        return Scalar(_KEYWORDS[text], text)
    number = _to_number(text) if _NUMBER.fullmatch(text) else None
    if number is None:
        return Scalar(text, text, bare=True)
    return Scalar(number if as_text(number) == text else WrittenNumber(number, text), text)


def _to_number(text: str) -> int | float | None:
    """Reads a number as Java does: a whole float is an integer, and digits that overflow 64 bits are not a number."""
    rounded = float(text)
    if not text.lstrip("-").isdecimal():
        return int(rounded) if rounded.is_integer() and abs(rounded) < _LONG_RANGE else rounded
    if abs(rounded) > _LONG_RANGE:
        return None
    exact = int(text.lstrip("-0") or "0") * (-1 if rounded < 0 else 1)
    return exact if -_LONG_RANGE <= exact < _LONG_RANGE else None


def unquote(text: str, origin: Origin) -> str:
    """The content of a string in double or triple quotes."""
    if text.startswith('"""'):
        return text[3:-3]
    try:
        return str(json.loads(text, strict=False)) if "\\" in text else text[1:-1]
    except ValueError:
        raise refusal(
            r'a backslash in quotes starts no known escape. Write \\ for a backslash, or use """triple quotes"""',
            origin,
        ) from None


def parse_key(text: str, origin: Origin) -> tuple[str, ...]:
    """Splits `a."b.c".d` at the dots that are outside quotes."""
    steps: list[list[str]] = [[]]
    for piece in re.findall(rf'{QUOTED}|\.|[^".]+|"', text.strip(SPACES)):
        if piece == '"':
            raise refusal('a quote in this key is never closed. Add the closing "', origin)
        if piece == ".":
            steps.append([])
        else:
            steps[-1].append(unquote(piece, origin) if piece.startswith('"') else piece)
    if not all(steps):
        raise refusal("a key cannot be empty, start or end with a dot, or have two in a row. Put it in quotes", origin)
    return tuple("".join(step) for step in steps)
