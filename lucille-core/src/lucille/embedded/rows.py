"""How a document is divided among the embedded index's tables."""

import datetime
import functools
import math
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from lucille.components.indexer import Upsert
from lucille.document import Document
from lucille.embedded.format import OWN_VECTOR, little_endian
from lucille.embedded.guessing import may_be_a_vector, may_replace_the_list
from lucille.embedded.skipping import Place, find_skipped
from lucille.embedded.texts import CHILDREN, Recipe, finder_for
from lucille.serialization import map_scalars, to_json
from lucille.serialization import stored_id as stored_id  # The indexer may import only from this package.
from lucille.serialization import valid_unicode as valid_unicode  # SQLiteIndexer takes it from here.

MODEL_SUFFIX = "_model"
MAX_DOCUMENT_SIZE = 100_000_000
"""In characters of text, and bytes. Writing a document takes several copies of it."""

_MAX_DEPTH = 200
_LARGEST_FLOAT32 = 3.4e38
_BYTES = (bytes, bytearray, memoryview)
_TIMES = (datetime.date, datetime.time, datetime.timedelta)


class Vector(Struct, gc=False, array_like=True):
    """One row of the table `vectors`."""

    child: int
    field: str
    model: str
    data: bytes


class Row(Struct, gc=False, array_like=True):
    """A document, ready to be written."""

    id: str
    fields: str
    """JSON, without the lists that vectors replace."""
    recipe: str
    """The Recipe, as JSON, that gave the terms in `title`, `body` and `labels`."""
    title: str
    body: str
    labels: str
    vectors: list[Vector]


class _Findings(Struct, gc=False):
    """What a walk through a document and its children has found."""

    vectors: list[Vector] = []
    models: set[Place] = set()
    """Where the names of the vectors' models are."""
    has_bytes_or_times: bool = False
    has_outsize_decimals: bool = False
    size: int = 0

    def look_into(self, value: object, depth: int) -> None:
        """Adds up the size, and notes whether there are values that JSON holds only as text."""
        if isinstance(value, str):
            self.size += len(value)
        elif isinstance(value, _BYTES):
            self.has_bytes_or_times = True
            self.size += len(value)
        elif isinstance(value, _TIMES):
            self.has_bytes_or_times = True
        elif depth > _MAX_DEPTH:
            raise ValueError(f"its values are nested more than {_MAX_DEPTH} deep")
        elif isinstance(value, list | tuple):
            for item in value:
                self.look_into(item, depth + 1)
        elif isinstance(value, dict | Document):
            for _, item in value.items():
                self.look_into(item, depth + 1)
        elif _is_outsize_decimal(value):
            self.has_outsize_decimals = True

    def is_skipped(self, place: Place, value: object) -> bool:
        return place in self.models if type(value) is str else isinstance(value, _BYTES + _TIMES)


class RowMaker:
    """Takes a document's vectors out, and makes JSON and terms of the rest."""

    def __init__(self, recipe: Recipe, vector_fields: Collection[str], stored_only: Collection[str] = ()) -> None:
        self._recipe = recipe
        self._finder = finder_for(recipe_as_json(recipe, frozenset()))
        self._recipe_that_skips = functools.lru_cache(lambda keys: recipe_as_json(recipe, frozenset(keys)))
        self._vector_fields = frozenset(vector_fields)
        self._stored_only = frozenset(stored_only)

    def row(self, upsert: Upsert) -> Row:
        """Makes a document's row. Raises ValueError for a document that cannot be stored."""
        return self._flat_row(upsert) or self._any_row(upsert)

    def _flat_row(self, upsert: Upsert) -> Row | None:
        """A fast path, which gives the same row without reading the JSON back."""
        if upsert.children or (flat := self._finder.flat_texts(upsert.body)) is None or flat.size > MAX_DOCUMENT_SIZE:
            return None
        try:
            as_json = msgspec.json.encode(upsert.body).decode()  # It has no value that `to_json` would spell out.
        except UnicodeEncodeError:
            return None
        terms = self._finder.analyzer.terms
        title, body, labels = map(" ".join, flat.columns)
        recipe = self._recipe_that_skips(flat.dates)
        return Row(stored_id(upsert.id), as_json, recipe, terms(title), terms(body), terms(labels), [])

    def _any_row(self, upsert: Upsert) -> Row:
        found = _Findings()
        fields = self._without_vectors(upsert.body, upsert.document.fields, OWN_VECTOR, found)
        if upsert.children:
            whole = upsert.document.children
            children = []
            for position, child in enumerate(upsert.children):
                unfiltered = whole[position].fields if position < len(whole) else child
                children.append(self._without_vectors(child, unfiltered, position, found))
            fields = {**fields, CHILDREN: children}
        if found.size > MAX_DOCUMENT_SIZE:
            raise ValueError(
                f"it has {found.size / 1e6:,.0f} MB of text and bytes, and the embedded index's limit is "
                f"{MAX_DOCUMENT_SIZE / 1e6:.0f} MB; split it into passages, or name a raw field in indexer.blacklist"
            )
        if found.has_outsize_decimals:
            fields = map_scalars(lambda value: str(value) if _is_outsize_decimal(value) else value, fields)
        try:
            as_json = to_json(fields).decode()
        except ValueError:
            as_json = to_json(valid_unicode(fields)).decode()
        if found.models or found.has_bytes_or_times:
            recipe = recipe_as_json(self._recipe, *find_skipped(fields, found.is_skipped))
        else:
            recipe = recipe_as_json(self._recipe, frozenset())
        title, body, labels = finder_for(recipe).terms(as_json)
        return Row(stored_id(upsert.id), as_json, recipe, title, body, labels, found.vectors)

    def _without_vectors(
        self, fields: dict[str, Any], unfiltered: Mapping[str, Any], child: int, found: _Findings
    ) -> dict[str, Any]:
        """Returns the fields to keep as JSON, and adds to what was found."""
        kept = fields
        for key, value in fields.items():
            if type(value) is str:
                found.size += len(value)
                continue
            if type(value) is int:
                continue
            name = str(key)
            if hasattr(value, "tolist") and not isinstance(value, memoryview):
                value = value.tolist()
            if isinstance(value, list | tuple) and value and isinstance(value[0], float | int):
                model = unfiltered.get(name + MODEL_SUFFIX)
                model = model if isinstance(model, str) else ""
                if self._is_vector(name, value, model):
                    found.vectors.append(Vector(child, name, model, _pack(name, value)))
                    if name in self._vector_fields or may_replace_the_list(name, value, model):
                        kept = {other: item for other, item in kept.items() if other != key}
                        if model:
                            owner = () if child == OWN_VECTOR else (CHILDREN, child)
                            found.models.add((*owner, name + MODEL_SUFFIX))
                    continue
            found.look_into(value, depth=0)
        return kept

    def _is_vector(self, name: str, values: Sequence[object], model: str) -> bool:
        if name in self._vector_fields or name in self._stored_only:
            return name in self._vector_fields
        return may_be_a_vector(name, values, model)


@functools.lru_cache(maxsize=256)
def recipe_as_json(recipe: Recipe, skipped: frozenset[str], places: tuple[Place, ...] = ()) -> str:
    keys = valid_unicode(sorted(skipped))
    return to_json(msgspec.structs.replace(recipe, skipped=keys, skipped_places=valid_unicode(places))).decode()


def _is_outsize_decimal(value: object) -> bool:
    """Whether it is a Decimal that could not be read back from JSON as a number, such as NaN or 1e999."""
    return isinstance(value, Decimal) and not (value.is_finite() and math.isfinite(value))


def _pack(name: str, values: Collection[float]) -> bytes:
    try:
        vector = little_endian(values)
        # No value exceeds the norm, which is much faster to find.
        if math.hypot(*values) < _LARGEST_FLOAT32 or all(abs(value) < _LARGEST_FLOAT32 for value in values):
            return vector.tobytes()
    except (TypeError, OverflowError):
        pass
    raise ValueError(f'the vector "{name}" holds something that is not a finite 32-bit number')
