"""Sets of characters, and the names that Java has for them.

Sets are worked out here, letter case included, so that no result depends on an engine's flags.
"""

import functools
import re
import sys
from collections.abc import Iterable

from msgspec import Struct

Ranges = tuple[tuple[int, int], ...]


class Characters(Struct, frozen=True):
    """Matches one character: one in the sorted `ranges`, or in `formula`, a set as the regex package writes it."""

    ranges: Ranges = ()
    formula: str = ""

    @classmethod
    def of(cls, ranges: Iterable[tuple[int, int]]) -> "Characters":
        merged: list[tuple[int, int]] = []
        for low, high in sorted(ranges):
            if merged and low <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
            else:
                merged.append((low, high))
        return cls(tuple(merged))

    @classmethod
    def listed(cls, listing: str) -> "Characters":
        """The set that a text such as `a-z_` lists."""
        return cls.of((ord(low), ord(high or low)) for low, high in re.findall("(?s)(.)(?:-(.))?", listing))

    def __or__(self, other: "Characters") -> "Characters":
        return Characters(Characters.of(self.ranges + other.ranges).ranges, self.formula + other.formula)

    def __and__(self, other: "Characters") -> "Characters":
        if self.formula or other.formula:
            return Characters(formula=f"[{self}&&{other}]")
        return ~(~self | ~other)

    def __invert__(self) -> "Characters":
        if self.formula:
            return Characters(formula=f"[{ANY}--{self}]")
        lows = [0, *(high + 1 for _, high in self.ranges)]
        highs = [*(low - 1 for low, _ in self.ranges), sys.maxunicode]
        return Characters.of((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)

    def __str__(self) -> str:
        """The set in Python's syntax."""
        if self.only is not None:
            return _escape(ord(self.only))
        if not self.ranges and not self.formula:
            return r"[^\x00-\U0010ffff]"
        if not self.formula and self.ranges[-1][1] == sys.maxunicode and self != ANY:
            return f"[^{(~self)._members()}]"  # `re` takes milliseconds to compile a wide range.
        return f"[{self._members()}]"

    @property
    def only(self) -> str | None:
        """The member of a set of one."""
        single = not self.formula and len(self.ranges) == 1 and self.ranges[0][0] == self.ranges[0][1]
        return chr(self.ranges[0][0]) if single else None

    def in_any_case(self, *, unicode: bool) -> "Characters":
        groups = _unicode_cases() if unicode else _ASCII_CASES
        touched = (group for group in groups if any(low <= code <= high for low, high in self.ranges for code in group))
        return self | Characters.of((code, code) for group in touched for code in group)

    def _members(self) -> str:
        spans = (_escape(low) if low == high else f"{_escape(low)}-{_escape(high)}" for low, high in self.ranges)
        return "".join(spans) + self.formula


def _escape(code: int) -> str:
    return chr(code) if code < 128 and chr(code).isalnum() else f"\\U{code:08x}"


_ASCII_CASES = [[upper, upper + 32] for upper in range(ord("A"), ord("Z") + 1)]


@functools.cache
def _unicode_cases() -> list[list[int]]:
    """The groups of letters that differ only in case. Java maps one letter to one: `ß` is not `SS`."""
    groups: dict[str, list[int]] = {}
    for letter in map(chr, range(0x1F000)):  # No letter beyond has a case.
        if letter.upper() != letter.lower():
            upper = next(form for form in (letter.upper(), letter.title(), letter) if len(form) == 1)
            groups.setdefault(upper.lower()[0], []).append(ord(letter))
    return list(groups.values())


def _properties(names: str) -> Characters:
    return Characters(formula="".join(rf"\p{{{name}}}" for name in names.split()))


ANY = Characters(((0, sys.maxunicode),))
LINE_ENDS = Characters.listed("\n\r\x85\u2028\u2029")
VERTICAL_SPACE = Characters.listed("\n-\r\x85\u2028\u2029")
HORIZONTAL_SPACE = Characters.listed(" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000")

_ASCII_CLASSES = {
    "ASCII": "\x00-\x7f",
    "Alnum": "a-zA-Z0-9",
    "Alpha": "a-zA-Z",
    "Blank": " \t",
    "Cntrl": "\x00-\x1f\x7f",
    "Digit": "0-9",
    "Graph": "!-~",
    "L1": "\x00-\xff",
    "Lower": "a-z",
    "Print": " -~",
    "Punct": "!-/:-@[-`{-~",
    "Space": " \t-\r",
    "Upper": "A-Z",
    "XDigit": "0-9a-fA-F",
}
_GRAPHIC = ~_properties("Z Cc Cs Cn")
_UNICODE_POSIX = {
    "ALNUM": _properties("Alphabetic Nd"),
    "ALPHA": _properties("Alphabetic"),
    "BLANK": _properties("Zs") | Characters.listed("\t"),
    "CNTRL": _properties("Cc"),
    "DIGIT": _properties("Nd"),
    "GRAPH": _GRAPHIC,
    "LOWER": _properties("Lowercase"),
    "PRINT": _GRAPHIC | _properties("Zs"),
    "PUNCT": _properties("P"),
    "SPACE": _properties("White_Space"),
    "UPPER": _properties("Uppercase"),
    "XDIGIT": _properties("Nd Hex_Digit"),
}
_UNICODE_BINARY = {
    **{
        spelling.upper(): _properties(name)
        for name in (
            *("Alphabetic", "Assigned", "Ideographic", "Letter", "Lowercase", "Uppercase", "Punctuation", "Control"),
            *("White_Space", "Join_Control", "Noncharacter_Code_Point", "Extended_Pictographic", "Emoji"),
            *("Emoji_Presentation", "Emoji_Modifier", "Emoji_Modifier_Base", "Emoji_Component"),
        )
        for spelling in (name, name.replace("_", ""))
    },
    "HEX_DIGIT": _UNICODE_POSIX["XDIGIT"],
    "HEXDIGIT": _UNICODE_POSIX["XDIGIT"],
    "TITLECASE": _properties("Lt"),
    "WORD": _properties("Alphabetic M Nd Pc Join_Control"),
}
_CATEGORIES = "C Cc Cf Cn Co Cs L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps S Sc Sk Sm So Z Zl Zp Zs"
_IGNORABLE = _properties("Cf") | Characters.listed("\x00-\x08\x0e-\x1b\x7f-\x9f")
_BY_EXACT_NAME = {
    **{name: Characters.listed(listing) for name, listing in _ASCII_CLASSES.items()},
    **{name: _properties(f"gc={name}") for name in _CATEGORIES.split()},
    "all": ANY,
    "LC": _properties("Lu Ll Lt"),
    "LD": _properties("L Nd"),
    "javaAlphabetic": _properties("Alphabetic"),
    "javaDefined": _properties("Assigned"),
    "javaDigit": _properties("Nd"),
    "javaISOControl": _properties("Cc"),
    "javaIdentifierIgnorable": _IGNORABLE,
    "javaIdeographic": _properties("Ideographic"),
    "javaJavaIdentifierPart": _properties("L gc=Sc Pc Nd Nl Mc Mn") | _IGNORABLE,
    "javaJavaIdentifierStart": _properties("L gc=Sc Pc Nl"),
    "javaLetter": _properties("L"),
    "javaLetterOrDigit": _properties("L Nd"),
    "javaLowerCase": _properties("Lowercase"),
    "javaMirrored": _properties("Bidi_Mirrored"),
    "javaSpaceChar": _properties("Z"),
    "javaTitleCase": _properties("Lt"),
    "javaUnicodeIdentifierPart": _properties("ID_Continue") | _IGNORABLE,
    "javaUnicodeIdentifierStart": _properties("ID_Start"),
    "javaUpperCase": _properties("Uppercase"),
    "javaWhitespace": Characters.listed("\t-\r\x1c- \u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000"),
}
_WHEN_IGNORING_CASE = {
    **{_BY_EXACT_NAME[name]: _BY_EXACT_NAME["Alpha"] for name in ("Lower", "Upper")},
    **{_BY_EXACT_NAME[name]: _BY_EXACT_NAME["LC"] for name in ("Ll", "Lt", "Lu")},
    **{_properties(name): _properties("Lowercase Uppercase Lt") for name in ("Lowercase", "Uppercase", "Lt")},
}


def shorthand(letter: str, *, unicode: bool) -> Characters:
    r"""The set that `\d`, `\s`, `\w`, `\h` or `\v` matches, or for a letter in upper case its opposite."""
    members = {
        "d": _UNICODE_POSIX["DIGIT"] if unicode else _BY_EXACT_NAME["Digit"],
        "s": _UNICODE_POSIX["SPACE"] if unicode else _BY_EXACT_NAME["Space"],
        "w": _UNICODE_BINARY["WORD"] if unicode else Characters.listed("a-zA-Z0-9_"),
        "h": HORIZONTAL_SPACE,
        "v": VERTICAL_SPACE,
    }[letter.lower()]
    return ~members if letter.isupper() else members


def named(name: str, *, unicode: bool, ignore_case: bool) -> Characters | None:
    r"""What `\p{name}` matches, or None if Java knows no such name."""
    key, equals, value = name.partition("=")
    if equals and key.lower() in ("gc", "general_category"):
        found = _BY_EXACT_NAME.get(value)
    elif equals:
        found = _look_up(key.lower(), value) if key.lower() in ("sc", "script", "blk", "block") else None
    elif name.startswith("In"):
        found = _look_up("block", name[2:])
    elif name.startswith("Is"):
        name = name[2:]
        found = _UNICODE_BINARY.get(name.upper()) or _UNICODE_POSIX.get(name.upper())
        found = found or _BY_EXACT_NAME.get(name) or _look_up("script", name)
    else:
        found = (_UNICODE_POSIX.get(name.upper()) if unicode else None) or _BY_EXACT_NAME.get(name)
    return _WHEN_IGNORING_CASE.get(found, found) if found and ignore_case else found


def _look_up(kind: str, name: str) -> Characters | None:
    import regex

    found = Characters(formula=rf"\p{{{kind}={name}}}")
    try:
        return found if re.fullmatch(r"[\w -]+", name) and regex.compile(found.formula) else None
    except regex.error:
        return None
