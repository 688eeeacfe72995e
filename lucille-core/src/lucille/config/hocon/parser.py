"""Parses the text of one HOCON file into statements. It merges nothing, substitutes nothing and reads no include."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from lucille.config.hocon.limits import MAX_BRACKETS, MAX_DEPTH
from lucille.config.hocon.mistakes import BAD_INCLUDE, UNCLOSED_QUOTE, explain
from lucille.config.hocon.syntax import (
    Append,
    Array,
    Block,
    Concatenation,
    Field,
    Include,
    Node,
    Scalar,
    Substitution,
    refusal,
)
from lucille.config.hocon.tokens import COMMENT, KEY, QUOTED, SPACES, WORD, parse_key, parse_word, unquote
from lucille.errors import ConfigError, Origin

_SPACE = re.compile(f"[{SPACES}]*+")
_BLANK_LINES = re.compile(rf"(?:[{SPACES}\r\n]++|{COMMENT})*+")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_KEY = re.compile(KEY)
_OPERATOR = re.compile(r"[:=]|\+=")
_WORD = re.compile(WORD)
_QUOTED = re.compile(QUOTED)
_SUBSTITUTION = re.compile(rf"\$\{{(\??)({KEY})\}}")
_INCLUDE = re.compile(rf'include(?=[{SPACES}\r\n]*+(?:"|(?:required|file|classpath|url)[{SPACES}]*+\())')
_REQUIRED = re.compile(rf"required[{SPACES}]*+\(")
_INCLUDE_KIND = re.compile(rf"(file|classpath|url)[{SPACES}]*+\(")

_END_OF_TEXT = ""
_AFTER_VALUE = (_END_OF_TEXT, ",", "}", "]", "\r", "\n")


def parse(text: str, name: str) -> tuple[Block, list[Include]]:
    """The statements of one file, and its includes, which are not yet read. `name` is what messages call the file."""
    parser = _Parser(text, name)
    return parser.file(), parser.includes


class _Parser:
    """A recursive descent parser of HOCON.

    Each rule starts at the first character of what it reads, and stops after the last.
    """

    def __init__(self, text: str, name: str) -> None:
        self.includes: list[Include] = []
        self._text = text
        self._name = name
        self._position = 0
        self._open_brackets = 0
        self._line_starts = [0, *(line_break.end() for line_break in _LINE_BREAK.finditer(text))]

    # The rules

    def file(self) -> Block:
        self._take(_BLANK_LINES)
        if self._next() == "[":
            self._array()
            raise self._refusal("a config is a set of keys, not a list. Give the list a key, as in name: [...]", 0)
        if self._next() != "{":
            return self._statements(until=_END_OF_TEXT)
        root = self._block()
        self._take(_BLANK_LINES)
        if self._next() != _END_OF_TEXT:
            raise self._unexpected()
        return root

    def _block(self) -> Block:
        self._open_bracket()
        block = self._statements(until="}")
        self._close_bracket()
        return block

    def _array(self) -> Array:
        self._open_bracket()
        items: list[tuple[Node, Origin | None]] = []
        for start in self._items(until="]"):
            value = self._value()
            if value is None:
                raise self._unexpected()
            items.append((value, self._origin(start)))
        self._close_bracket()
        return Array(items)

    def _statements(self, until: str) -> Block:
        statements: list[Field | Include] = []
        for start in self._items(until):
            statements.append(self._include(start) if self._take(_INCLUDE) else self._field())
        return Block(statements)

    def _items(self, until: str) -> Iterator[int]:
        """Stops at the start of each item, for the caller to read it. A comma or a line break must follow each."""
        self._take(_BLANK_LINES)
        while self._next() != until:
            if self._next() == ",":
                raise self._refusal("there is a comma too many. Remove it", self._position)
            yield self._position
            end_of_item = self._position
            self._take(_BLANK_LINES)
            if self._next() == ",":
                self._position += 1
                self._take(_BLANK_LINES)
            elif self._next() != until and not _LINE_BREAK.search(self._text, end_of_item, self._position):
                if until != "]" and _KEY.match(self._text, self._position):
                    message = "two settings share this line. Put a comma or a line break between them"
                    raise self._refusal(message, self._position)
                raise self._unexpected()

    def _include(self, start: int) -> Include:
        """Reads what follows the word `include`: a name in quotes, perhaps inside `file()` and `required()`."""
        self._take(_BLANK_LINES)
        required = self._take(_REQUIRED)
        self._take(_BLANK_LINES)
        kind = self._take(_INCLUDE_KIND)
        self._take(_BLANK_LINES)
        if self._next() != '"':
            raise self._refusal(BAD_INCLUDE, start)
        name = self._string().text
        for _ in filter(None, [required, kind]):
            self._take(_BLANK_LINES)
            if self._next() != ")":
                raise self._refusal(BAD_INCLUDE, start)
            self._position += 1
        include = Include(kind[1] if kind else "", name, required is not None, self._origin(start))
        self.includes.append(include)
        return include

    def _field(self) -> Field:
        key = self._take(_KEY)
        if key is None:
            raise self._unexpected()
        origin = self._origin(key.start())
        path = parse_key(key[0], origin)
        if len(path) > MAX_DEPTH:
            raise refusal(f"this key has more than {MAX_DEPTH} parts. Put it in quotes", origin)

        self._take(_BLANK_LINES)
        if self._next() == "{":
            field = Field(path[-1], self._block(), origin)
        elif operator := self._take(_OPERATOR):
            value = self._required_value(origin)
            field = Field(path[-1], Append(value) if operator[0] == "+=" else value, origin)
        else:
            raise self._unexpected(after_key=range(*key.span()))

        # `a.b: 1` is short for `a { b: 1 }`.
        for step in reversed(path[:-1]):
            field = Field(step, Block([field]), origin)
        return field

    def _required_value(self, key_origin: Origin) -> Node:
        self._take(_BLANK_LINES)
        value = self._value()
        if value is not None:
            return value
        if self._next() in _AFTER_VALUE:
            raise refusal('this key has no value. Give it one, such as "" or null, or remove it', key_origin)
        raise self._unexpected()

    def _value(self) -> Node | None:
        """Reads the parts that stand side by side on one line. The spaces between two pieces of text are text too."""
        parts: list[Node] = []
        space = ""
        while (part := self._part()) is not None:
            if space and isinstance(parts[-1], Scalar | Substitution) and isinstance(part, Scalar | Substitution):
                parts.append(Scalar(space, space, bare=True))
            parts.append(part)
            found = self._take(_SPACE)
            space = found[0] if found else ""
        if len(parts) > 1:
            return Concatenation(parts)
        return parts[0] if parts else None

    def _part(self) -> Node | None:
        match self._next():
            case "{":
                return self._block()
            case "[":
                return self._array()
            case '"':
                return self._string()
            case "$":
                return self._substitution()
        word = self._take(_WORD)
        return parse_word(word[0]) if word else None

    def _string(self) -> Scalar:
        start = self._position
        quoted = self._take(_QUOTED)
        # An opening """ that is never closed would pass for an empty string and one more quote.
        if quoted is None or (quoted[0] == '""' and self._next() == '"'):
            raise self._refusal(UNCLOSED_QUOTE, start)
        content = unquote(quoted[0], self._origin(start))
        return Scalar(content, content)

    def _substitution(self) -> Substitution:
        written = self._take(_SUBSTITUTION)
        if written is None:
            raise self._unexpected()
        origin = self._origin(written.start())
        question_mark, path = written.groups()
        return Substitution(parse_key(path, origin), optional=bool(question_mark), origin=origin)

    # Moving through the text

    def _next(self) -> str:
        return self._text[self._position : self._position + 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._position)
        if found:
            self._position = found.end()
        return found

    def _open_bracket(self) -> None:
        self._open_brackets += 1
        if self._open_brackets > MAX_BRACKETS:
            message = f"more than {MAX_BRACKETS} brackets are open here. Close some, or nest less"
            raise self._refusal(message, self._position)
        self._position += 1

    def _close_bracket(self) -> None:
        self._open_brackets -= 1
        self._position += 1

    # Reporting

    def _origin(self, position: int) -> Origin:
        return Origin(self._name, bisect_right(self._line_starts, position))

    def _refusal(self, message: str, position: int) -> ConfigError:
        return refusal(message, self._origin(position))

    def _unexpected(self, after_key: range | None = None) -> ConfigError:
        return self._refusal(*explain(self._text, self._position, after_key))
