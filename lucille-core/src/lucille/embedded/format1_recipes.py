"""Works out how each document of a file in format 1 was searched, so that its migration can keep that.

Format 1 kept no settings, and several configs may have written one file. But it kept the text that it indexed, with a
line for each value.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from lucille.embedded.format1 import plain_letters
from lucille.embedded.rows import recipe_as_json
from lucille.embedded.skipping import Place, find_skipped
from lucille.embedded.texts import CHILDREN, DEFAULT_TITLE_FIELDS, Recipe, TextFinder, with_children

LinesByField = dict[str, list[str]]

_GAP = "\x1f"
"""Format 1 put this between the characters of a script without spaces."""
_STORED_AS_SPACE = re.compile("[\0\x02\x03\x1f]")
_COULD_BE_NO_TEXT = re.compile("[!-~]+")
_NO_LONGER_SEARCHED = ("page", "readers")
_DEFAULTS = TextFinder(Recipe())


def recover_recipe(fields: Mapping[str, Any], title: str, other_text: str) -> str:
    """The recipe, as JSON, that searches those values of a stored document that are in its indexed text."""
    titles, others = (Counter(filter(None, text.replace(_GAP, "").split("\n"))) for text in (title, other_text))
    indexed = {*titles, *others}

    def is_no_text(value: object) -> bool:
        """Whether it is bytes, a date or a model's name. They look like text in JSON, and were left out."""
        return isinstance(value, str) and value not in indexed and bool(_COULD_BE_NO_TEXT.fullmatch(value))

    words, numbers = _values_by_field(fields, is_no_text)
    title_fields = _fields_in(titles, words)
    other_lines = {name: lines for name, lines in (numbers | words).items() if name not in title_fields}
    search_fields = title_fields | _fields_in(others, other_lines)

    recipe = Recipe()
    if title_fields != words.keys() & DEFAULT_TITLE_FIELDS:
        recipe = replace(recipe, title_fields=tuple(sorted(title_fields)))
    by_default = {name for name in numbers | words if _DEFAULTS.is_searched(name) or name in _NO_LONGER_SEARCHED}
    if search_fields != by_default | title_fields:
        recipe = replace(recipe, search_fields=tuple(sorted(search_fields)) or ("",))  # () would mean all fields.
    finder = TextFinder(recipe)

    def is_skipped(place: Place, value: object) -> bool:
        field = place[2] if place[0] == CHILDREN and len(place) > 2 else place[0]
        return is_no_text(value) and finder.is_searched(str(field))

    return recipe_as_json(recipe, *find_skipped(fields, is_skipped))


def _values_by_field(fields: Mapping[str, Any], is_no_text: Callable[[str], bool]) -> tuple[LinesByField, LinesByField]:
    """The lines of text, and the whole numbers, in each field of a document and of its children."""
    words: LinesByField = {}
    numbers: LinesByField = {}
    values = [(name, value) for owner in with_children(fields) for name, value in owner.items() if name != CHILDREN]
    for name, value in values:
        if type(value) is str and not is_no_text(value):
            for line in filter(None, plain_letters(_STORED_AS_SPACE.sub(" ", value)).split("\n")):
                words.setdefault(name, []).append(line)
        elif type(value) is int:
            numbers.setdefault(name, []).append(str(value))
        elif isinstance(value, list | dict):
            values += [(name, item) for item in (value.values() if isinstance(value, dict) else value)]
    return words, numbers


def _fields_in(indexed: Counter[str], lines_by_field: LinesByField) -> set[str]:
    """The fields that account for the indexed lines. Of two with the same value, the default settings choose."""
    names = sorted(lines_by_field, key=lambda name: (name not in DEFAULT_TITLE_FIELDS, not _DEFAULTS.is_searched(name)))
    found: set[str] = set()
    # A field that is only partly there counts too, if no whole one explains those lines.
    for enough in (all, any):
        for name in names:
            if name not in found and enough(indexed[line] > 0 for line in lines_by_field[name]):
                found.add(name)
                indexed.subtract(lines_by_field[name])
    return found
