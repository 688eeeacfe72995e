"""Which of a document's values are searched, and with what weight."""

import functools
import math
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lucille.document import RESERVED_FIELDS
from lucille.embedded.analyzer import analyzer_for
from lucille.embedded.skipping import Place, as_tree, without

CHILDREN = "___children"
DEFAULT_TITLE_FIELDS = ("title", "name", "heading", "subject")

_TITLE, _BODY, _LABELS, _UNSEARCHED = range(4)
_ONLY_TEXT = frozenset({str})
_LARGEST_INTEGER = 2**63 - 1
_LABEL_FIELDS = ("file_path", "file_name", "filename", "source", "url", "link", "citation", "content_type")
_BOOKKEEPING = (
    *RESERVED_FIELDS,
    *("file_content", "file_size_bytes", "file_creation_date", "file_modification_date", "csvLineNumber"),
    *("parent_id", "offset", "length", "chunk_number", "total_chunks", "page", "readers"),
)


class Texts(NamedTuple):
    """A document's searched values, by weight."""

    title: list[str]
    body: list[str]
    labels: list[str]


class FlatTexts(Struct, gc=False):
    """What one pass has found in a flat document."""

    columns: list[list[str]]
    """Its searched values, in the order of `Texts`."""
    dates: tuple[str, ...]
    """The names of its fields that hold a date."""
    size: int
    """The characters of all its text."""


class Recipe(Struct, frozen=True):
    """All that it takes to get a document's terms from its JSON.

    The full-text index holds no text, and forgets a document only when it is handed the same terms again. So each
    document keeps its recipe, whatever the settings are later.
    """

    language: str = "en"
    title_fields: tuple[str, ...] = DEFAULT_TITLE_FIELDS
    search_fields: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    """Keys, at any depth, whose values only look like text in JSON: bytes, datetimes, and a vector's model."""
    skipped_places: tuple[Place, ...] = ()
    """Such values one by one, where their key also holds something that is searched."""


class TextFinder:
    """Applies one recipe to documents as JSON holds them."""

    def __init__(self, recipe: Recipe) -> None:
        self.analyzer = analyzer_for(recipe.language)
        self._skipped = frozenset(recipe.skipped)
        self._skipped_places = as_tree(recipe.skipped_places)
        titles = (*recipe.title_fields, "headings")
        if recipe.search_fields:
            self._columns = {name: _TITLE if name in titles else _BODY for name in recipe.search_fields}
            self._other_fields = _UNSEARCHED
        else:
            self._columns = dict.fromkeys(_LABEL_FIELDS, _LABELS) | dict.fromkeys(_BOOKKEEPING, _UNSEARCHED)
            self._columns |= dict.fromkeys(titles, _TITLE)
            self._other_fields = _BODY
        self._columns |= dict.fromkeys((*recipe.skipped, CHILDREN), _UNSEARCHED)

    def is_searched(self, field: str) -> bool:
        return self._columns.get(field, self._other_fields) != _UNSEARCHED

    def texts(self, fields: Mapping[str, Any]) -> Texts:
        if self._skipped_places:
            fields = without(fields, self._skipped_places)
        columns: list[list[str]] = [[], [], [], []]
        column_of, other = self._columns.get, self._other_fields
        for owner in with_children(fields):
            for name, value in owner.items():
                column = column_of(name, other)
                if type(value) is str:
                    columns[column].append(value)
                elif column != _UNSEARCHED:
                    self._gather(value, columns[column], columns[_LABELS])
        return Texts(*columns[:_UNSEARCHED])

    def flat_texts(self, fields: dict[str, Any]) -> FlatTexts | None:
        """A fast path: what `texts` will find in the document's JSON, if it has only scalars and lists of text."""
        columns: list[list[str]] = [[], [], [], []]
        column_of, other = self._columns.get, self._other_fields
        dates: tuple[str, ...] = ()
        size = 0
        for name, value in fields.items():
            kind = type(value)
            if type(name) is not str:
                return None
            if kind is str:
                columns[column_of(name, other)].append(value)
                size += len(value)
            elif kind is list and _ONLY_TEXT.issuperset(map(type, value)):
                columns[column_of(name, other)] += value
                size += sum(map(len, value))
            elif kind is int and abs(value) <= _LARGEST_INTEGER:
                if column_of(name, other) != _UNSEARCHED:
                    columns[_LABELS].append(str(value))
            elif kind is datetime or kind is date:
                dates += (name,)
            elif not (value is None or kind is bool or (kind is float and math.isfinite(value))):
                return None
        return FlatTexts(columns[:_UNSEARCHED], dates, size)

    def terms(self, as_json: str) -> list[str]:
        """What each column of the full-text index gets."""
        return [self.analyzer.terms(" ".join(column)) for column in self.texts(msgspec.json.decode(as_json))]

    def _gather(self, value: object, words: list[str], numbers: list[str]) -> None:
        """Finds the text and the whole numbers in a value."""
        if type(value) is str:
            words.append(value)
        elif type(value) is int:
            numbers.append(str(value))
        elif type(value) is list:
            for item in value:
                self._gather(item, words, numbers)
        elif type(value) is dict:
            for key, item in value.items():
                if key not in self._skipped:
                    self._gather(item, words, numbers)


@functools.lru_cache(maxsize=256)
def finder_for(recipe_as_json: str) -> TextFinder:
    return TextFinder(msgspec.json.decode(recipe_as_json, type=Recipe))


def with_children(fields: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A stored document's fields, and then those of each attached child."""
    yield fields
    if type(children := fields.get(CHILDREN)) is list:
        yield from (child for child in children if type(child) is dict)
