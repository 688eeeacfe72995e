"""A parsed regex, how Python spells it, and how much work it can be at worst."""

import bisect
import math

from msgspec import Struct

from lucille.java.regexes.characters import Characters


class Sequence(Struct, frozen=True):
    items: tuple["Node", ...]


class Choice(Struct, frozen=True):
    options: tuple["Node", ...]


class Group(Struct, frozen=True):
    opener: str
    """As Python writes it, such as `(` or `(?<=`."""
    body: "Node"


class Repeat(Struct, frozen=True):
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


class Anchor(Struct, frozen=True):
    """A test of the position that takes constant time. `for_re` is a quicker spelling that only `re` reads rightly."""

    source: str
    for_re: str = ""


class Span(Struct, frozen=True):
    """A node that matches in one way only, but at any length: a back reference or a grapheme."""

    source: str


Node = Characters | Sequence | Choice | Group | Repeat | Anchor | Span

LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
ATOMIC = "(?>"


class NeedsRegexPackage(Exception):
    """The standard library's engine cannot run this pattern."""


def spell(node: Node, *, for_re: bool) -> str:
    """The source for `re`, or else for the regex package's version 1."""
    match node:
        case Characters(formula=formula) if formula and for_re:
            raise NeedsRegexPackage
        case Group(opener) if opener == ATOMIC and for_re:  # Python 3.11 loses the captures inside one.
            raise NeedsRegexPackage
        case Characters():
            return str(node)
        case Sequence(items):
            return "".join(spell(item, for_re=for_re) for item in items)
        case Choice(options):
            return f"(?:{'|'.join(spell(option, for_re=for_re) for option in options)})"
        case Group(opener, body):
            return f"{opener}{spell(body, for_re=for_re)})"
        case Repeat(body, least, most, lazy):
            once, first = spell(body, for_re=for_re), ""
            if for_re and least and isinstance(body, Characters):
                # `re` skips quickly to where a match can start only if the first character is outside a repeat.
                first, least, most = once, least - 1, most and most - 1
            return f"{first}(?:{once}){{{least},{'' if most is None else most}}}{'?' if lazy else ''}"
        case Anchor():
            return (for_re and node.for_re) or node.source
        case Span():
            return node.source


def plain_text(node: Node) -> str | None:
    """The one text that the pattern matches, if it is as simple as that."""
    items = node.items if isinstance(node, Sequence) else (node,)
    letters = [item.only for item in items if isinstance(item, Characters) and item.only]
    return "".join(letters) if letters and len(letters) == len(items) else None


def can_be_empty(node: Node) -> bool:
    match node:
        case Characters():
            return False
        case Sequence(items):
            return all(map(can_be_empty, items))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Group(opener, body):
            return opener in LOOKAROUNDS or can_be_empty(body)
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
    return True


def unrolled_size(node: Node) -> int:
    """How many parts the pattern has once each `{n}` is written out, as the regex package does in compiling it."""
    match node:
        case Sequence(parts) | Choice(parts):
            return 1 + sum(map(unrolled_size, parts))
        case Group(_, body):
            return unrolled_size(body)
        case Repeat(body, least):
            return (least + 1) * unrolled_size(body)
    return 1


def longest_safe_text(node: Node, budget: float) -> int:
    """A length of text up to which a backtracking search cannot take more than `budget` steps, whatever the text."""

    def total_steps(length: int) -> float:
        return (length + 1) * sum(_worst_case(node, length))

    return bisect.bisect_right(range(int(budget)), budget, key=total_steps) - 1


def _worst_case(node: Node, length: int) -> tuple[float, float]:
    """Upper bounds, at one position, on the ways that a node can match and on the steps to try them all."""
    match node:
        case Sequence(items):
            ways, steps = 1.0, 1.0
            for item in items:
                item_ways, item_steps = _worst_case(item, length)
                ways, steps = ways * item_ways, steps + ways * item_steps
            return ways, steps
        case Choice(options):
            cases = [_worst_case(option, length) for option in options]
            return sum(ways for ways, _ in cases), sum(steps for _, steps in cases)
        case Group(opener, body):
            ways, steps = _worst_case(body, length)
            return 1 if opener in (*LOOKAROUNDS, ATOMIC) else ways, steps + 1
        case Repeat(body, least, most):
            ways, steps = _worst_case(body, length)
            rounds = least + length + 1 if most is None else min(most, least + length + 1)
            if ways == 1:
                return rounds - least + 1, 1 + max(rounds, 1) * steps
            paths = 2 * ways**rounds if rounds * math.log2(ways) < 100 else math.inf
            return paths, paths * steps
        case Span():
            return 1, length
    return 1, 1
