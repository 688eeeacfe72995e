"""Java's regular expressions, and its syntax for replacements."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from lucille.java.from_text import FromText
from lucille.java.regexes.timed import TimedRegex

MAX_UNROLLED_SIZE = 200_000

_UNTIMED_STEPS = 5e8  # The count is generous: at worst, this is a few seconds of `re`.
_SHORT_TEXT = 50  # Up to this length, looking for a landmark costs more than it saves.


class Pattern(FromText):
    r"""A compiled Java regex. Raises ValueError for one that is invalid, or that cannot be run here.

    No use of it runs away. The standard library's engine, which is quick but cannot be stopped, gets only texts so
    short that this pattern's worst case on them is harmless. Others go to the regex package, and raise TimeoutError
    after 2 seconds of processor time, plus 2 for each million characters.

    >>> Pattern(r"\p{Lu}\w+").extract("Ada met Grace")
    ['Ada', 'Grace']
    """

    def __init__(
        self,
        source: str,
        *,
        ignore_case: bool = False,
        multiline: bool = False,
        dotall: bool = False,
        literal: bool = False,
    ) -> None:
        from lucille.java.regexes import landmarks, parser, tree

        super().__init__(source)
        self._options = {"ignore_case": ignore_case, "multiline": multiline, "dotall": dotall, "literal": literal}
        flags = "i" * ignore_case + "m" * multiline + "s" * dotall
        reader = parser.Parser(parser.quote(source) if literal else source, flags)
        try:
            root = reader.parse()
            if tree.unrolled_size(root) > MAX_UNROLLED_SIZE:
                raise ValueError(f"its counts repeat more than {MAX_UNROLLED_SIZE:,} parts in all")
            self._timed = TimedRegex(tree.spell(root, for_re=False), name=source)
            try:
                self._quick = re.compile(tree.spell(root, for_re=True))
                self._quick_length = tree.longest_safe_text(root, _UNTIMED_STEPS)
            except (tree.NeedsRegexPackage, re.error):
                self._quick_length = -1
                self._timed.search("")  # What this engine cannot compile either is refused now.
        except ValueError as error:
            raise ValueError(f'cannot use the regex "{source}": {error}') from None
        except RecursionError:
            raise ValueError(f'cannot use the regex "{source}": its groups are nested too deeply') from None
        self.group_count = reader.group_count
        self.group_names = reader.group_names
        self._plain_text = tree.plain_text(root)
        self._can_be_empty = tree.can_be_empty(root)
        self._landmark = landmarks.find_landmark(root)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.source, self._options)

    def matches(self, text: str) -> bool:
        """Whether the whole text matches."""
        return self._engine(text).fullmatch(text) is not None

    def search(self, text: str) -> re.Match[str] | None:
        """The first match anywhere in the text."""
        return self._engine(text).search(text)

    def find_all(self, text: str) -> list[re.Match[str]]:
        """Every match, from left to right and without overlaps."""
        return list(self._scan(text))

    def extract(self, text: str) -> list[str]:
        """The text of every match or, if the pattern has groups, of group 1 wherever that took part."""
        if self.group_count < 2 and not self._can_be_empty:
            length = len(text)
            if length > self._quick_length:
                texts = self._timed.findall(text)
            elif length > _SHORT_TEXT and self._landmark:
                character, before, after = self._landmark
                if (first := text.find(character)) < 0:
                    return []
                texts = self._quick.findall(text, first - before, text.rfind(character) + 1 + after)
            else:
                texts = self._quick.findall(text)
            if "" not in texts:  # `findall` also gives that for a group that took no part.
                return texts
        group = min(self.group_count, 1)
        return [found for match in self._scan(text) if (found := match[group]) is not None]

    def split(self, text: str) -> list[str]:
        """The pieces between matches. As in Java, groups are not among them, nor are empty pieces at the end."""
        if self._plain_text:
            pieces = text.split(self._plain_text)
        elif self._can_be_empty:
            return [text[start:end] for start, end in self.split_spans(text)]
        else:
            pieces = self._engine(text).split(text)[:: self.group_count + 1]
        while text and pieces and not pieces[-1]:
            pieces.pop()
        return pieces

    def split_spans(self, text: str) -> list[tuple[int, int]]:
        """Where each piece that `split` gives starts and ends."""
        spans, start = [], 0
        for match in self._scan(text):
            if match.end():
                spans.append((start, match.start()))
                start = match.end()
        spans.append((start, len(text)))
        while text and spans and spans[-1][0] == spans[-1][1]:
            spans.pop()
        return spans

    def replace_all(self, text: str, replacement: "Replacement | str") -> str:
        """Replaces every match. A plain string is inserted as it is."""
        return self.replacer(replacement)(text)

    def replacer(self, replacement: "Replacement | str") -> Callable[[str], str]:
        """`replace_all` as a function of the text, which is quicker where there are many texts."""
        plain_text, fixed = self._plain_text, replacement if isinstance(replacement, str) else replacement.fixed
        if plain_text and fixed is not None:
            return lambda text: text.replace(plain_text, fixed)
        if self._can_be_empty:
            return lambda text: self._replace_one_by_one(text, replacement)
        template = _escape_template(replacement) if isinstance(replacement, str) else replacement.template
        return lambda text: self._engine(text).sub(template, text)

    def _replace_one_by_one(self, text: str, replacement: "Replacement | str") -> str:
        pieces: list[str] = []
        start = 0
        for match in self._scan(text):
            pieces += text[start : match.start()], replacement if isinstance(replacement, str) else replacement(match)
            start = match.end()
        return "".join(pieces) + text[start:]

    def _engine(self, text: str) -> re.Pattern[str] | TimedRegex:
        return self._quick if len(text) <= self._quick_length else self._timed

    def _scan(self, text: str) -> Iterator[re.Match[str]]:
        engine = self._engine(text)
        if not self._can_be_empty:
            yield from engine.finditer(text)
            return
        # After an empty match, Java moves on, where Python would try for a longer one.
        search = engine.searcher(text) if isinstance(engine, TimedRegex) else functools.partial(engine.search, text)
        position = 0
        while position <= len(text) and (match := search(position)):
            yield match
            position = match.end() + (match.start() == match.end())


def _unpickle(source: str, options: dict[str, bool]) -> Pattern:
    return Pattern(source, **options)


def _escape_template(text: str) -> str:
    return text.replace("\\", "\\\\")


class Replacement:
    """What to put for each match of a pattern: `$1` and `${name}` are its groups, and a backslash escapes.

    Raises ValueError if the syntax is wrong, or if the pattern has no such group.
    """

    def __init__(self, source: str, pattern: Pattern) -> None:
        try:
            self._parts = list(_read_replacement(source, pattern))
        except ValueError as error:
            raise ValueError(f'bad replacement "{source}": {error}') from None
        texts = [part for part in self._parts if isinstance(part, str)]
        self.fixed = "".join(texts) if len(texts) == len(self._parts) else None
        """The text to insert, if it is the same for every match."""
        self.template = "".join(_escape_template(p) if isinstance(p, str) else rf"\g<{p}>" for p in self._parts)
        """The same in Python's syntax."""

    def __call__(self, match: re.Match[str]) -> str:
        return "".join([part if isinstance(part, str) else match[part] or "" for part in self._parts])


def _read_replacement(source: str, pattern: Pattern) -> Iterator[str | int]:
    """Yields texts, and the numbers of groups."""
    for token in re.finditer(r"(?s)\$([0-9]+)|\$\{(\w+)\}|\\(.)|[^$\\]+|.", source):
        digits, name, escaped = token.groups()
        if digits:
            # With only one group, $10 is that group and then a 0.
            used = max((n for n in range(1, len(digits) + 1) if int(digits[:n]) <= pattern.group_count), default=0)
            if not used:
                raise ValueError(f'the regex "{pattern}" has no group {digits[0]}; write \\$ for a dollar sign')
            yield from (int(digits[:used]), digits[used:])
        elif name:
            if name not in pattern.group_names:
                raise ValueError(f'the regex "{pattern}" has no group named "{name}"')
            yield pattern.group_names[name]
        elif token[0] == "$":
            raise ValueError(r"a $ must start a group such as $1 or ${name}; write \$ for a dollar sign")
        elif token[0] == "\\":
            raise ValueError(r"it ends in a backslash; write \\ for the character")
        else:
            yield escaped or token[0]
