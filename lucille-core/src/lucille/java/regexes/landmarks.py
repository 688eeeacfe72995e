"""Finds a character that every match of a regex holds, so that a search can leave out most of a text."""

import sys
from collections.abc import Iterator

from lucille.java.regexes.characters import Characters
from lucille.java.regexes.tree import ATOMIC, LOOKAROUNDS, Choice, Group, Node, Repeat, Sequence

Landmark = tuple[str, int, int]
"""A character, and the most characters that a match can have before it and after it."""

_UNBOUNDED = sys.maxsize // 2  # A position can still be added to it.


class _LooksAround(Exception):
    """Raised where what matches depends on text outside the match, so that none of that may be left out."""


def find_landmark(root: Node) -> Landmark | None:
    """A character that every match holds, with the most text that a match can have before it and after it.

    `str.find` reaches a character many times as fast as `re` does. Letters and spaces are too common to help.
    """
    parts = list(_in_a_row(root))
    try:
        lengths = [_longest_match(part) for part in parts]
    except _LooksAround:
        return None
    for at, part in enumerate(parts):
        character = part.only if isinstance(part, Characters) else None
        before, after = sum(lengths[:at]), sum(lengths[at + 1 :])
        if character and not character.isalpha() and character != " ":
            return character, min(before, _UNBOUNDED), min(after, _UNBOUNDED)
    return None


def _in_a_row(node: Node) -> Iterator[Node]:
    """The parts that every match goes through, one after another."""
    match node:
        case Sequence(items):
            for item in items:
                yield from _in_a_row(item)
        case Group(opener, body) if opener not in (*LOOKAROUNDS, ATOMIC):
            yield from _in_a_row(body)
        case _:
            yield node


def _longest_match(node: Node) -> int:
    match node:
        case Characters():
            return 1
        case Sequence(items):
            return sum(map(_longest_match, items))
        case Choice(options):
            return max(map(_longest_match, options))
        case Group(opener, body) if opener not in (*LOOKAROUNDS, ATOMIC):
            return _longest_match(body)
        case Repeat(body, _, most):
            return _longest_match(body) * (_UNBOUNDED if most is None else most)
    raise _LooksAround
