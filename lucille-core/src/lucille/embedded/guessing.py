"""Which lists of numbers are vectors where no setting says so, and which of them the vector may replace."""

import math
from array import array
from collections.abc import Sequence

from lucille.java import to_float32

MIN_VECTOR_LENGTH = 64

_LARGEST_IN_AN_EMBEDDING = 1000
_UNIT_LENGTH_TOLERANCE = 1e-3


def may_be_a_vector(name: str, values: Sequence[object], model: str) -> bool:
    min_length = 2 if model or _is_named_as_a_vector(name) else MIN_VECTOR_LENGTH
    return len(values) >= min_length and set(map(type, values)) - {int} == {float}


def may_replace_the_list(name: str, values: Sequence[float], model: str) -> bool:
    """Whether a guessed vector is an embedding beyond doubt, or looks like one and loses nothing in 32 bits."""
    if len(values) < MIN_VECTOR_LENGTH:
        return _is_named_as_a_vector(name) and _fits_32_bits(values)
    norm = math.hypot(*values)
    if abs(norm - 1) < _UNIT_LENGTH_TOLERANCE:
        return True
    if norm > _LARGEST_IN_AN_EMBEDDING and max(map(abs, values)) > _LARGEST_IN_AN_EMBEDDING:
        return False
    if model or _is_named_as_a_vector(name):
        return True
    is_like_prices = min(values) >= 0 and max(values) > 1
    return not is_like_prices and _fits_32_bits(values)


def _is_named_as_a_vector(name: str) -> bool:
    return "embedding" in name.lower() or name == "vector"


def _fits_32_bits(values: Sequence[float]) -> bool:
    """Whether 32-bit floats hold these values exactly. The first test settles the common case in one step."""
    return array("f", values).tolist() == list(values) or all(to_float32(value) == value for value in values)
