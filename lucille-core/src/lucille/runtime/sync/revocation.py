"""Hides the outputs of items whose readers have changed, until they are written again."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lucille.runtime.indexing.target import Target
from lucille.state.ledger.prune import Pruner
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address
from lucille.state.statements import ROWS_A_STATEMENT, execute_for_values


class Revoker:
    """Empties the `readers` field of some items' indexed documents, so that no reader's filter finds them.

    It works before their new versions are published, so that the old ones are hidden however the run then ends.
    `claiming` keeps the lanes from announcing a write meanwhile, and `before_write` precedes a change to the index.
    """

    def __init__(
        self, ledger: Ledger, target: Target, claiming: threading.Lock, before_write: Callable[[], None]
    ) -> None:
        self._ledger = ledger
        self._target = target
        self._claiming = claiming
        self._before_write = before_write

    def revoke(self, key: bytes) -> list[int]:
        """Hides the item with this key and those below it, and returns their numbers."""
        items = self._ledger.state.query(
            "SELECT number FROM lucille_items WHERE (key = ? OR (key >= ? AND key < ?))"
            f" AND source + 0 = {self._ledger.number} ORDER BY number",
            key,
            key + b"/",
            key + b"0",  # This character follows the slash.
        )
        numbers = [number for (number,) in items]
        for start in range(0, len(numbers), ROWS_A_STATEMENT):
            self._hide(numbers[start : start + ROWS_A_STATEMENT])
        return numbers

    def _hide(self, items: Sequence[int]) -> None:
        pruner = Pruner(self._ledger)
        pruner.void_items(items)
        with self._ledger.state.transaction() as sql:
            forget = f"DELETE FROM lucille_item_data WHERE item IN ($rows) AND source = {self._ledger.number}"
            execute_for_values(sql, forget, items)
        for page in pruner.documents_of(items):
            if documents := [each.number for each in page if each.has_outputs]:
                pruner.void_documents(documents)
                self._before_write()
                with self._claiming:
                    for addresses in self._old_outputs(documents):
                        self._target.clear_readers(addresses)

    def _old_outputs(self, documents: Sequence[int]) -> Iterator[list[Address]]:
        """Pages of these documents' outputs, but for those that this run has given to another document."""
        source, run = self._ledger.number, self._ledger.summary.run
        query = f"""
            SELECT document, place, variant, detail FROM lucille_claims claim
            WHERE source = {source} AND document IN ({",".join(map(str, documents))})
            AND (document, place, variant) > (?, ?, ?)
            AND NOT EXISTS (
                SELECT 1 FROM lucille_claims WHERE place = claim.place AND source + 0 = {source} AND run = {run})
            ORDER BY document, place, variant LIMIT {ROWS_A_STATEMENT}"""
        after: Sequence[Any] = (0, b"", 0)
        while page := self._ledger.state.query(query, *after):
            yield [Address.from_columns(place, detail) for _, place, _, detail in page]
            after = page[-1][:3]
