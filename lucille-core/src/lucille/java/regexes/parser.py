"""Reads the syntax of `java.util.regex`."""

import re
import sys
import unicodedata
from typing import NoReturn

from lucille.java.regexes import characters
from lucille.java.regexes.characters import ANY, LINE_ENDS, VERTICAL_SPACE, Characters
from lucille.java.regexes.tree import ATOMIC, Anchor, Choice, Group, Node, Repeat, Sequence, Span

_QUOTED_OR_ESCAPED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_LINE_FEED = Characters.listed("\n")
_LINE_BREAK = Choice((Sequence((Characters.listed("\r"), _LINE_FEED)), VERTICAL_SPACE))
_NOT_INSIDE_CRLF = r"(?!(?<=\r)\n)"
_MAX_DEPTH = 100
_GROUP_NAME = "<([a-zA-Z][a-zA-Z0-9]*)>"


def quote(text: str) -> str:
    """A Java regex for exactly this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


class Parser:
    """Parses one pattern. `flags` are the letters of Java's inline flags that are on at its start."""

    def __init__(self, source: str, flags: str) -> None:
        self.source = _QUOTED_OR_ESCAPED.sub(lambda found: found[0] if found[1] is None else quote(found[1]), source)
        self.flags = set(flags)
        self.position = self._depth = 0
        self.group_count = 0
        self.group_names: dict[str, int] = {}

    def parse(self) -> Node:
        """The pattern's tree. Raises ValueError with the reason that Java would refuse the pattern."""
        tree = self._choice()
        if self._peek():
            _refuse(r"a ) closes no group; write \) for the character")
        return tree

    def _peek(self) -> str:
        if "x" in self.flags:
            self._take_here(r"(?:[ \t-\r]|#[^\n]*)*" if "d" in self.flags else rf"(?:[ \t-\r]|#{~LINE_ENDS}*)*")
        return self.source[self.position : self.position + 1]

    def _take(self, expected: str) -> re.Match[str] | None:
        """Moves past `expected`, a Python regex, if that comes next, comments aside."""
        self._peek()
        return self._take_here(expected)

    def _take_here(self, expected: str) -> re.Match[str] | None:
        if found := re.compile(expected, re.DOTALL | re.ASCII).match(self.source, self.position):
            self.position = found.end()
        return found

    def _choice(self) -> Node:
        options = [self._sequence()]
        while self._take(r"\|"):
            options.append(self._sequence())
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def _sequence(self) -> Node:
        items = []
        while self._peek() not in ("", "|", ")"):
            if switches := self._take(r"\(\?([idmsuxU]*)(?:-([idmsuxU]*))?\)"):
                self._switch_flags(switches)
            else:
                items.append(self._repeated(self._atom()))
        return items[0] if len(items) == 1 else Sequence(tuple(items))

    def _switch_flags(self, switches: re.Match[str]) -> None:
        on, off = (set(letters.replace("U", "Uu")) for letters in switches.groups(""))
        self.flags = (self.flags | on) - off

    def _repeated(self, body: Node) -> Node:
        most: int | None
        if sign := self._take("[?*+]"):
            least, most = {"?": (0, 1), "*": (0, None), "+": (1, None)}[sign[0]]
        elif counts := self._take(r"\{(\d+) *(,?) *(\d*) *\}" if "x" in self.flags else r"\{(\d+)(,?)(\d*)\}"):
            least = int(counts[1])
            most = int(counts[3]) if counts[3] else None if counts[2] else least
            if not least <= (least if most is None else most) < 2**31:
                _refuse(f"{counts[0]} is not a possible range of repeats")
        elif self._peek() == "{":
            _refuse(r"a { must start a count such as {2} or {0,5}; write \{ for the character")
        else:
            return body
        if self._take(r"\+"):
            return Group(ATOMIC, Repeat(body, least, most))
        return Repeat(body, least, most, lazy=bool(self._take(r"\?")))

    def _atom(self) -> Node:
        if (character := self._peek()) == "{":
            return Sequence(())  # Java lets a count repeat nothing.
        self.position += 1
        match character:
            case "(":
                return self._group()
            case "[":
                return self._class()
            case "\\":
                return self._escape()
            case ".":
                return ANY if "s" in self.flags else ~(_LINE_FEED if "d" in self.flags else LINE_ENDS)
            case "^":
                return self._line_start()
            case "$":
                return self._line_end(of_any_line="m" in self.flags)
            case "?" | "*" | "+":
                _refuse(
                    f"a {character} has nothing to repeat; write \\{character} for the character, or .* for any text"
                )
        return self._range(character, character)

    def _group(self) -> Node:
        outer_flags, opener = self.flags, "("
        if special := self._take(r"\?(?:[=!>]|<[=!])"):
            opener += special[0]
        elif switches := self._take(r"\?([idmsuxU]*)(?:-([idmsuxU]*))?:"):
            self._switch_flags(switches)
            opener = "(?:"
        else:
            self.group_count += 1
            if name := self._take(rf"\?{_GROUP_NAME}"):
                if self.group_names.setdefault(name[1], self.group_count) != self.group_count:
                    _refuse(f'two groups are named "{name[1]}"')
                opener = f"(?P<{name[1]}>"
            elif self._take(r"\?P?<"):
                _refuse("a named group is written (?<name>...), and its name has only letters and digits")
            elif unknown := self._take(r"\?.?"):
                _refuse(f"({unknown[0]} starts no supported kind of group")
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            _refuse(f"its groups are nested too deeply: the limit is {_MAX_DEPTH}")
        body = self._choice()
        self._depth -= 1
        if not self._take(r"\)"):
            _refuse(r"a ( is never closed; write \( for the character")
        self.flags = outer_flags
        return Group(opener, body)

    def _line_start(self) -> Anchor:
        if "m" not in self.flags:
            return Anchor(r"\A")
        return Anchor(r"(?<![^\n])(?!\Z)" if "d" in self.flags else rf"(?<!{~LINE_ENDS}){_NOT_INSIDE_CRLF}(?!\Z)")

    def _line_end(self, *, of_any_line: bool) -> Anchor:
        if "d" in self.flags:
            return Anchor(r"(?![^\n])" if of_any_line else r"(?=\n?\Z)")
        ahead = f"(?!{~LINE_ENDS})" if of_any_line else rf"(?=(?:\r\n|{LINE_ENDS})?\Z)"
        return Anchor(ahead + _NOT_INSIDE_CRLF)

    def _escape(self) -> Node:
        if self._take_here(r"b\{g\}"):
            _refuse(r"\b{g} is not supported; \X matches a whole grapheme")
        if letter := self._take_here("[bB]"):
            return self._word_boundary(wanted=letter[0] == "b")
        if digit := self._take_here("[1-9]"):
            number = digit[0]
            while (more := self.source[self.position : self.position + 1]).isdecimal():
                if int(number + more) > self.group_count:
                    break
                number, self.position = number + more, self.position + 1
            return self._back_reference(int(number))
        if name := self._take_here(f"k{_GROUP_NAME}"):
            return self._back_reference(self.group_names.get(name[1]) or _refuse(f'no group is named "{name[1]}"'))
        if letter := self._take_here("[AGRXZz]"):
            meanings: dict[str, Node] = {
                "A": Anchor(r"\A"),
                "G": Anchor(r"\G"),
                "R": _LINE_BREAK,
                "X": Span(r"\X"),
                "Z": self._line_end(of_any_line=False),
                "z": Anchor(r"\Z"),
            }
            return meanings[letter[0]]
        return self._escaped_set() or self._range(character := self._escaped_character(), character)

    def _word_boundary(self, *, wanted: bool) -> Anchor:
        word = characters.shorthand("w", unicode="U" in self.flags)
        after_word, after_other = ("!", "=") if wanted else ("=", "!")
        source = f"(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))"
        return Anchor(source, for_re="" if word.formula else r"(?a:\b)" if wanted else r"(?!(?a:\b))")

    def _back_reference(self, number: int) -> Span:
        return Span(f"(?{'i' if 'i' in self.flags else ''}:\\{number})")

    def _escaped_set(self) -> Characters | None:
        if letter := self._take_here("[dDsSwWhHvV]"):
            return characters.shorthand(letter[0], unicode="U" in self.flags)
        if not (written := self._take_here(r"([pP])(?:\{([^}]*)\}|(.))")):
            return None
        name = written[2] or written[3] or ""
        members = characters.named(name, unicode="U" in self.flags, ignore_case="i" in self.flags)
        if members is None:
            _refuse(f"\\{written[0]} names no class of characters; some that exist are Alpha, L, IsGreek and InArabic")
        return ~members if written[1] == "P" else members

    def _escaped_character(self) -> str:
        if pair := self._take_here(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"):
            return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")
        if digits := self._take_here(r"x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|x\{[0-9a-fA-F]+\}"):
            code = int(digits[0].strip("xu{}"), 16)
            return chr(code) if code <= sys.maxunicode else _refuse(f"\\{digits[0]} is beyond Unicode")
        if digits := self._take_here("0(?:[0-3][0-7]{2}|[0-7]{1,2})"):
            return chr(int(digits[0], 8))
        if control := self._take_here("c(.)"):
            return chr(ord(control[1]) ^ 64)
        if name := self._take_here(r"N\{([^}]*)\}"):
            try:
                return unicodedata.lookup(name[1].strip())[0]
            except KeyError:
                _refuse(f'no character is named "{name[1]}"')
        character = (self._take_here(".") or _refuse(r"it ends in a backslash; write \\ for the character"))[0]
        if character.isascii() and character.isalnum() and character not in _CONTROLS:
            _refuse(f"\\{character} is not a valid escape here")
        return _CONTROLS.get(character, character)

    def _class(self) -> Characters:
        negated = self._take_here(r"\^")
        operands: list[Characters | None] = [None]
        while operands == [None] or not self._take(r"\]"):  # A ] that comes first is a member.
            if self._take("&&"):
                operands.append(None)
            else:
                operands[-1] = (operands[-1] or Characters()) | self._class_member()
        members, *others = [operand for operand in operands if operand] or _refuse("a && has nothing on either side")
        for other in others:
            members &= other
        return ~members if negated else members

    def _class_member(self) -> Characters:
        if self._take(r"\["):
            return self._class()
        if self._take(r"\\(?=[dDsSwWhHVpP]|v(?!-))"):
            return self._escaped_set() or _refuse(r"\p needs the name of a class of characters")
        low = self._class_character()
        high = self._class_character() if self._take(r"-(?![\[\]])") else low
        return self._range(low, high) if low <= high else _refuse(f"the range {low}-{high} runs backwards")

    def _class_character(self) -> str:
        if self._take(r"\\v"):
            return "\v"
        character = (self._take(".") or _refuse(r"a [ is never closed; write \[ for the character"))[0]
        return self._escaped_character() if character == "\\" else character

    def _range(self, low: str, high: str) -> Characters:
        members = Characters(((ord(low), ord(high)),))
        return members.in_any_case(unicode="u" in self.flags) if "i" in self.flags else members


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
