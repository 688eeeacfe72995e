"""Says what is probably wrong where the parser stopped, without quoting the text."""

import re

from lucille.config.hocon.tokens import COMMENT, QUOTED, RESERVED, SPACES

_BRACKET_OR_SKIPPED = rf'[][{{}}]|(?s:""".*?""""*)|"(?:[^"\\\r\n]|\\.)*+"?|\$\{{[^{{}}\r\n]*\}}|{COMMENT}'
_CLOSERS = {"{": "}", "[": "]"}
UNCLOSED_QUOTE = 'a quote opens here and is never closed. Close it on the same line, or use """ on both sides'
BAD_SUBSTITUTION = (
    "a substitution must look like ${a.b} or ${?NAME}. For a default, set the key first and then set it to ${?NAME}"
)
BAD_INCLUDE = 'an include must look like include "name.conf", with file(), classpath() or required() around the name'


def _open_brackets(text: str) -> list[int]:
    """The positions of the brackets still open at the end of the text."""
    positions: list[int] = []
    for token in re.finditer(_BRACKET_OR_SKIPPED, text):
        if token[0] in _CLOSERS:
            positions.append(token.start())
        elif token[0] in ("}", "]") and positions:
            positions.pop()
    return positions


def explain(text: str, stop: int, key: range | None) -> tuple[str, int]:
    """A message that says why the parser stopped, and the position to blame.

    `key` is where the last key was read, if no value followed it.
    """
    found = text[stop : stop + 1]
    if found == '"' and not re.compile(QUOTED).match(text, stop):
        return UNCLOSED_QUOTE, stop
    if re.compile(r"(?<![^\s{\[,])/\*+\s").match(text, max(stop - 1, 0)):
        return "HOCON has no /* comments */. Start each line of a comment with # or //", stop
    if key is not None:
        return _explain_key(text[key.start : key.stop], text[key.stop : key.stop + 1]), key.start
    if re.search(r"\binclude\s+(?:required|file|classpath|url)\b.*\Z", text[max(stop - 200, 0) : stop]):
        return BAD_INCLUDE, stop
    opened = _open_brackets(text[:stop])
    if opened and found != _CLOSERS[bracket := text[opened[-1]]] and found in ("", "}", "]"):
        before = f"the {found} on line {len(text[: stop + 1].splitlines())}" if found else "the end of the file"
        return f"the {bracket} here is not closed before {before}. Add the missing {_CLOSERS[bracket]}", opened[-1]
    in_list = bool(opened) and text[opened[-1]] == "["
    if found in ("}", "]"):
        return f"this {found} closes nothing. Remove it, or add the bracket that opens it", stop
    if text.lstrip(SPACES).startswith("{") and not opened:
        return "unexpected text after the closing }. Move it inside the braces", stop
    if not in_list and text[:stop].rstrip(SPACES)[-1:] in ("", "\r", "\n", "{", ","):
        return "expected a key here, as in name: value", stop
    if text.startswith("${", stop):
        return BAD_SUBSTITUTION, stop
    if text.startswith(("\\", ":\\"), stop):
        return 'this value has a backslash. Put it in """triple quotes""", or write a path with /', stop
    if found in (":", "="):
        other = "put { } around settings in a list" if in_list else "give each setting a value and a line of its own"
        return f"unexpected '{found}'. Put a value that contains it, such as a URL, in double quotes; {other}", stop
    if found and found in RESERVED and found not in '"{[':
        return "this value has a character that HOCON reserves. Put the value in double quotes", stop
    return "expected a comma or a line break here, and then a key", stop


def _explain_key(key: str, following: str) -> str:
    if re.match(r"include\b", key):
        return BAD_INCLUDE
    if following and following in "$+`^?!@*&\\":
        return "this key has a character that HOCON reserves. Put the key in double quotes"
    return "expected ':', '=' or '{' after the key, as in name: value"
