from math import floor
from random import random

from lucille import Document, FieldName, Stage, UpdateMode, setting

_STEPS = 10**6  # Six decimals are as many as a 32-bit float always keeps.


class RandomVector(Stage):
    """Writes random vectors, for testing a vector index without a model.

    Each number lies between -1 and 1. The vectors are not normalised.

    Example:
        { class: RandomVector, fields: [embedding], dimensions: 384 }
    """

    stateless = True

    fields: list[FieldName]
    """Fields to write, each with a vector of its own."""
    dimensions: int = setting(ge=0)
    """The length of a vector."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where a field is already there."""

    def process_document(self, doc: Document) -> None:
        for name in self.fields:
            vector = [(floor(random() * 2 * _STEPS) - _STEPS) / _STEPS for _ in range(self.dimensions)]
            doc.update(name, self.update_mode, *vector)
