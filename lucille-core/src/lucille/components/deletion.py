"""The marker on the document that `publisher.delete` sends. It is an object, so no source's data can forge it.

It stands in the flag of a skipped document, so that the stages leave the document alone.
"""

from dataclasses import dataclass
from typing import Any

from lucille.document import ID, SKIPPED


@dataclass(frozen=True)
class Deletion:
    index: str | None = None
    routing: str | None = None

    def of(self, doc_id: str) -> dict[str, Any]:
        """The fields of the document that deletes this id."""
        return {ID: doc_id, SKIPPED: self}
