"""Java's `.properties` files, and the way their flat keys become blocks."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lucille.config.hocon.limits import MAX_DEPTH
from lucille.config.hocon.syntax import Block, Field, Scalar, refusal
from lucille.errors import Origin

Property = tuple[Sequence[str], str, Origin]
"""A key's path, its value, and where it was given."""

_BLANKS = " \t\f"
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


def parse_properties(text: str, name: str) -> Block:
    return to_block((key.split("."), value, origin) for key, value, origin in read_properties(text, name))


def read_properties(text: str, name: str) -> Iterator[tuple[str, str, Origin]]:
    """Each key of the file `name`, with its value and its line."""
    for number, line in _logical_lines(text):
        origin = Origin(name, number)
        key, value = re.findall(r"\A((?:\\.|[^\\=: \t\f])*+)[ \t\f]*[=:]?[ \t\f]*(.*)", line)[0]
        yield _unescape(key, origin), _unescape(value, origin), origin


def to_block(properties: Iterable[Property], *, is_override: bool = False) -> Block:
    """Nests flat keys into a block. The last value of a key wins, and as in Java `a.b` always wins over `a`."""
    latest = {tuple(path): (value, origin) for path, value, origin in properties}
    for path, (_, origin) in latest.items():
        if len(path) > MAX_DEPTH:
            raise refusal(f"this key has more than {MAX_DEPTH} parts", origin)
    root = Block([], is_override)
    blocks = {path[:length]: Block([], is_override) for path in latest for length in range(1, len(path))}
    placed = set()
    for path, (value, origin) in latest.items():
        for length in range(1, len(path) + 1):
            if (prefix := path[:length]) not in placed:
                placed.add(prefix)
                field = Field(prefix[-1], blocks.get(prefix) or Scalar(value, value), origin)
                blocks.get(prefix[:-1], root).statements.append(field)
    return root


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Drops comments and blank lines, and joins a line that ends in a backslash to the next."""
    lines = enumerate((line.lstrip(_BLANKS) for line in re.split(r"\r\n?|\n", text)), start=1)
    for number, line in lines:
        if not line or line.startswith(("#", "!")):
            continue
        parts = []
        while (len(line) - len(line.rstrip("\\"))) % 2:
            parts.append(line[:-1])
            _, line = next(lines, (number, ""))
        yield number, "".join([*parts, line])


def _unescape(text: str, origin: Origin) -> str:
    def character(escape: re.Match[str]) -> str:
        if escape[1] == "u":
            raise refusal(r"\u must be followed by four hex digits. Write \\ for a backslash", origin)
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[1])

    units = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # Joins surrogate pairs.
