"""The search for the vectors that are nearest to a query's. It is the one module of the core that needs numpy."""

import sqlite3
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from lucille.embedded.filters import filter_values, wanted_values

Floats = NDArray[np.float32]
Keys = NDArray[np.int64]

_VALUES_PER_BLOCK = 100_000  # As floats, a block stays in the processor's cache.
_HIGHEST_CODE = 15
_STANDARD_ERRORS = 4
_RESCORED_AT_ONCE = 256
_SORTED_FIRST = 10_000


class _Block(NamedTuple):
    """Vectors of length 1, less their common centre, in four bits a value: a value is about `low + code * step`."""

    rows: Keys
    documents: Keys
    codes: NDArray[np.uint8]
    """The low four bits hold the first half of each vector, and the high four bits the second."""
    low: Floats
    step: Floats


class VectorScanner:
    """Finds the nearest vectors of one field, as long as the index does not change.

    It keeps them in memory at an eighth of their size, which gives an estimate of each cosine and of its error. Only
    the vectors that could be among the best are read from the file, for their exact cosine.
    """

    def __init__(self, database: sqlite3.Connection, field_key: int, dimensions: int) -> None:
        self._database, self._dimensions = database, dimensions
        self._centre: Floats | None = None
        found = database.execute("SELECT rowid, document, vector FROM vectors WHERE field = ?", (field_key,))
        self._blocks = []
        while rows := found.fetchmany(max(1, _VALUES_PER_BLOCK // dimensions)):
            self._blocks.append(self._quantize(rows))
        self._rows = np.concatenate([block.rows for block in self._blocks])
        self._documents = np.concatenate([block.documents for block in self._blocks])

    def nearest(self, vector: Sequence[float], limit: int, allowed: Sequence[Keys]) -> dict[int, float]:
        """The cosines of the best documents, by key, among those that are in each of `allowed`.

        A document with several vectors scores as its best one.
        """
        wanted = _unit_length(np.array(vector, np.float32))
        candidates = np.arange(len(self._rows))
        for keys in allowed:
            candidates = candidates[np.isin(self._documents[candidates], keys)]
        bounds = self._upper_bounds(wanted)
        best: dict[int, float] = {}
        for group in _highest_first(candidates, bounds):
            if len(best) == limit and bounds[group[0]] < min(best.values()):
                break
            for key, cosine in self._exact(self._rows[group], wanted):
                best[key] = max(cosine, best.get(key, cosine))
            best = dict(sorted(best.items(), key=lambda item: (-item[1], item[0]))[:limit])
        return best

    def _quantize(self, rows: list[Any]) -> _Block:
        row_ids, documents, data = zip(*rows, strict=True)
        vectors = self._decode(data)
        if self._centre is None:  # Some models' vectors all point much the same way, which tells nothing apart.
            self._centre = vectors.mean(axis=0)
        vectors -= self._centre
        low = vectors.min(axis=1)
        step = ((vectors.max(axis=1) - low) / _HIGHEST_CODE).clip(1e-12)
        vectors -= (low - step / 2)[:, None]
        vectors /= step[:, None]
        first, second = _halves(vectors.astype(np.uint8))
        return _Block(np.array(row_ids), np.array(documents), first | second << 4, low, step)

    def _upper_bounds(self, wanted: Floats) -> Floats:
        """For each vector, a number that its cosine to `wanted` is very unlikely to exceed."""
        first, second = _halves(wanted)
        second = second - 16 * first  # A whole byte holds its high half sixteen times, so it needs no mask.
        total = wanted.sum()
        # Rounding errors are spread evenly over one step, so their weighted sum has a deviation of step / √12.
        margin = _STANDARD_ERRORS / 12**0.5
        bounds = []
        for block in self._blocks:
            products = block.codes.astype(np.float32) @ first + (block.codes >> 4).astype(np.float32) @ second
            bounds.append((products + margin) * block.step + block.low * total)
        upper: Floats = np.concatenate(bounds) + wanted @ np.asarray(self._centre) + 1e-6
        return upper

    def _exact(self, row_ids: Keys, wanted: Floats) -> Iterator[tuple[int, float]]:
        rows = self._database.execute(
            "SELECT document, vector FROM vectors WHERE rowid IN (SELECT value FROM json_each(?))",
            (str(row_ids.tolist()),),
        )
        documents, data = zip(*rows, strict=True)
        return zip(documents, (self._decode(data) @ wanted).tolist(), strict=True)

    def _decode(self, data: Sequence[bytes]) -> Floats:
        return _unit_length(np.frombuffer(b"".join(data), "<f4").reshape(-1, self._dimensions))


class FilterIndex:
    """Finds the documents that have a value in a field, as long as the index does not change.

    The first filter on a field reads every document, and keeps a hash of each value.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._fields: dict[str, tuple[Keys, Keys]] = {}

    def allowed(self, filters: Mapping[str, Sequence[str]], index: str | None) -> list[Keys]:
        """For each condition, the keys of the documents that meet it."""
        allowed = []
        for name, values in filters.items():
            if name not in self._fields:
                self._fields[name] = self._read(name)
            keys, hashes = self._fields[name]
            allowed.append(keys[np.isin(hashes, np.array([hash(value) for value in wanted_values(values)], np.int64))])
        if index is not None:
            found = self._database.execute("SELECT key FROM documents WHERE index_name = ?", (index,))
            allowed.append(np.fromiter((key for (key,) in found), np.int64))
        return allowed

    def _read(self, name: str) -> tuple[Keys, Keys]:
        keys, hashes = array("q"), array("q")
        decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
        for key, doc_id, as_json in self._database.execute("SELECT key, id, fields FROM documents"):
            value = doc_id if name == "id" else msgspec.json.decode(decode(as_json).get(name, b"null"))
            for each in filter_values(value):
                keys.append(key)
                hashes.append(hash(each))
        return np.array(keys, np.int64), np.array(hashes, np.int64)


def _highest_first(candidates: Keys, bounds: Floats) -> Iterator[Keys]:
    """The candidates in groups, by falling bound. Most searches end early, so the many low ones are sorted last."""
    parts = [candidates]
    if len(candidates) > _SORTED_FIRST:
        parts = np.split(candidates[np.argpartition(-bounds[candidates], _SORTED_FIRST)], [_SORTED_FIRST])
    for part in parts:
        in_order = part[np.argsort(-bounds[part])]
        for start in range(0, len(in_order), _RESCORED_AT_ONCE):
            yield in_order[start : start + _RESCORED_AT_ONCE]


def _unit_length(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...d,...d->...", vectors, vectors)).clip(1e-30)
    scaled: Floats = vectors / lengths[..., None]
    return scaled


def _halves(values: NDArray[Any]) -> list[NDArray[Any]]:
    """The first and the second half of each vector, with a zero added to one of odd length."""
    if values.shape[-1] % 2:
        values = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
    return np.split(values, 2, axis=-1)
