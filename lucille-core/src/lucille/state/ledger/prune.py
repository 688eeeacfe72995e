"""The ledger's side of a run's end: removing what is gone, and finding the outputs that nothing claims any more."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, ClaimKind, DocumentRow, Outcome
from lucille.state.ledger.write import removal
from lucille.state.statements import ROWS_A_STATEMENT, execute_for_rows, execute_for_values

_ANSWERS_KEPT = 100_000


class StoredDocument(NamedTuple):
    """A document's row, with what is needed to remove it."""

    item: int
    number: int
    key: bytes
    shared: int
    location: bytes | None
    outcome: int
    has_outputs: bool


class StaleClaim(NamedTuple):
    """A claim on an output that its document no longer has."""

    document: int
    place: bytes
    variant: int
    detail: str | None

    @property
    def address(self) -> Address:
        return Address.from_columns(self.place, self.detail)


class Pruner:
    """Finds and removes the rows of what is gone, for one pass over a connector's ledger."""

    def __init__(self, source: Ledger) -> None:
        self._source = source
        self._number, self._run = source.number, source.summary.run
        self._answers: dict[tuple[str, bytes], tuple[Any, ...]] = {}

    def documents_of(self, items: Sequence[int], skip: Callable[[int], int] = int) -> Iterator[list[StoredDocument]]:
        """Yields pages of the items' documents, but for those that are removed.

        `items` must be in order. `skip` may move from a row to a later one, if those up to it are of no interest.
        """
        after = 0
        while items:
            # A long item is paged through alone, so that no page starts with a search through the earlier ones.
            page = self._held(items[:1], after) if after else self._held(items, 0)
            yield [each for each in page if each.outcome != Outcome.REMOVED]
            if len(page) < ROWS_A_STATEMENT:
                items, after = items[1:] if after else [], 0
            else:
                items, after = items[items.index(page[-1].item) :], skip(page[-1].number)

    def _held(self, items: Sequence[int], after: int) -> list[StoredDocument]:
        # The inner query needs only the index of items. Asked for more, SQLite's planner may scan the whole source.
        rows = self._source.state.query(
            "SELECT item, number, key, shared, location, outcome,"
            " EXISTS (SELECT 1 FROM lucille_claims WHERE source = doc.source AND document = doc.number)"
            f" FROM lucille_documents doc WHERE source = {self._number} AND number IN ("
            f" SELECT number FROM lucille_documents WHERE source = {self._number} AND item IN ({_listed(items)})"
            f" AND number > {after} ORDER BY item, number LIMIT {ROWS_A_STATEMENT}"
            ") ORDER BY item + 0, number"
        )
        return list(map(StoredDocument._make, rows))

    def successors(self, keys: Collection[bytes]) -> dict[bytes, bool]:
        """Which of these ids this run published, and for each whether it failed."""
        query = (
            f"SELECT key, max(CASE outcome WHEN {Outcome.FAILED} THEN 1 ELSE 0 END) FROM lucille_documents"
            f" WHERE key IN ($rows) AND source + 0 = {self._number} AND run = {self._run} GROUP BY key"
        )
        return dict(self._ask_once(query, keys))

    def remove(self, documents: Collection[int]) -> None:
        self._update("lucille_documents", removal(self._run), documents)

    def drop_children(self, documents: Collection[int]) -> None:
        """Makes these documents' claims on children stale. They stay in the ledger, as they are still in the source."""
        self._update("lucille_documents", "live_from = coalesce(live_from, 0), untidy = 1", documents)
        children = f"document IN ($rows) AND source = {self._number} AND kind = {ClaimKind.CHILD}"
        self._execute(f"UPDATE lucille_claims SET run = -1 WHERE {children}", documents)

    def void_documents(self, documents: Collection[int]) -> None:
        self._update("lucille_documents", "hash = NULL", documents)

    def void_items(self, items: Collection[int]) -> None:
        """Makes the next run read these items, whatever their versions."""
        self._update("lucille_items", "version = NULL", items)

    def count_missing(self, items: Collection[int]) -> None:
        self._update("lucille_items", "missed = missed + 1", items)

    def count_found(self, items: Collection[int]) -> None:
        self._update("lucille_items", "missed = 0", items)

    def clear_leftovers(self, items: Collection[int]) -> None:
        self._update("lucille_items", "leftovers = 0", items)

    def latest_confirmed(self, keys: Collection[bytes]) -> dict[bytes, tuple[int, int]]:
        """For each of these ids that this run confirmed, the last such document's number and item."""
        query = f"""
            SELECT key, number, item FROM lucille_documents WHERE number IN (
                SELECT max(number) FROM lucille_documents WHERE key IN ($rows) AND source + 0 = {self._number}
                AND run = {self._run} AND outcome = {Outcome.CONFIRMED} GROUP BY key
            ) AND source = {self._number}"""
        return {key: (number, item) for key, number, item in self._ask_once(query, keys)}

    def stale_claims(self, documents: Sequence[DocumentRow]) -> Iterator[list[StaleClaim]]:
        query = (
            "SELECT document, place, variant, detail FROM lucille_claims claim"
            f" WHERE source = {self._number} AND document IN ({_listed([row.number for row in documents])})"
            " AND (document, place, variant) > (?, ?, ?)"
            " AND run < (SELECT live_from FROM lucille_documents"
            " WHERE source = claim.source AND number = claim.document)"
            f" ORDER BY document, place, variant LIMIT {ROWS_A_STATEMENT}"
        )
        after: Sequence[Any] = (0, b"", 0)
        while page := self._source.state.query(query, *after):
            yield list(map(StaleClaim._make, page))
            after = page[-1][:3]

    def still_claimed(self, places: Collection[bytes]) -> set[bytes]:
        everyone = self._source.all_numbers
        # A deletion's own claim says that the place is empty, which only holds within its run.
        query = f"""
            WITH wanted (place) AS (VALUES $rows) SELECT place FROM wanted WHERE EXISTS (
                SELECT 1 FROM lucille_claims claim
                WHERE place = wanted.place AND source + 0 IN ({everyone}) AND EXISTS (
                    SELECT 1 FROM lucille_documents WHERE source = claim.source AND number = claim.document
                    AND claim.run >= coalesce(live_from, 0)
                    AND (outcome <> {Outcome.REMOVED} OR (source = {self._number} AND claim.run = {self._run}))))
            OR EXISTS (SELECT 1 FROM lucille_finished WHERE place = wanted.place AND source + 0 IN ({everyone}))
            OR EXISTS (SELECT 1 FROM lucille_children
                       WHERE place = wanted.place AND source + 0 IN ({everyone}) AND source <> {self._number})"""
        with self._source.state.transaction() as sql:
            return {place for (place,) in execute_for_rows(sql, query, "(?)", zip(places))}

    def release(self, claims: Sequence[StaleClaim]) -> None:
        with self._source.state.transaction() as sql:
            sql.executemany(
                f"DELETE FROM lucille_claims WHERE source = {self._number}"
                " AND document = ? AND place = ? AND variant = ?",
                [claim[:3] for claim in claims],
            )

    def finish(self, documents: Sequence[DocumentRow]) -> None:
        """Marks documents that have no stale claims left as tidy, and deletes the rows of those that are removed."""
        removed = [row.number for row in documents if row.outcome == Outcome.REMOVED]
        with self._source.state.transaction() as sql:
            for rows in ("lucille_claims WHERE document", "lucille_documents WHERE number"):
                execute_for_values(sql, f"DELETE FROM {rows} IN ($rows) AND source = {self._number}", removed)
        self._update("lucille_documents", "untidy = NULL, refused = 0", [row.number for row in documents])

    def forget_empty_items(self) -> None:
        """Deletes the rows of items that have no version and no documents.

        One whose connector remembers something with it is kept for as long as it is in the source.
        """
        own = f"source = {self._number}"
        with self._source.state.transaction() as sql:
            sql.execute(
                f"DELETE FROM lucille_items WHERE {own} AND version IS NULL"
                f" AND NOT EXISTS (SELECT 1 FROM lucille_documents WHERE {own} AND item = lucille_items.number)"
                " AND (missed > 0"
                f" OR NOT EXISTS (SELECT 1 FROM lucille_item_data WHERE {own} AND item = lucille_items.number))"
            )
            for table in ("lucille_item_data", "lucille_splits"):
                sql.execute(
                    f"DELETE FROM {table} WHERE {own}"
                    f" AND NOT EXISTS (SELECT 1 FROM lucille_items WHERE {own} AND number = {table}.item)"
                )

    def _ask_once(self, query: str, keys: Collection[bytes]) -> list[tuple[Any, ...]]:
        """Runs a query for some ids, and remembers the answer for each.

        An answer takes a look at every document with that id, and a much repeated id comes up in every page.
        """
        if len(self._answers) > _ANSWERS_KEPT:
            self._answers.clear()
        new = [key for key in keys if (query, key) not in self._answers]
        self._answers |= {(query, key): () for key in new} | {(query, row[0]): row for row in self._execute(query, new)}
        return [row for key in keys if (row := self._answers[query, key])]

    def _update(self, table: str, assignments: str, numbers: Collection[int]) -> None:
        self._execute(f"UPDATE {table} SET {assignments} WHERE number IN ($rows) AND source = {self._number}", numbers)

    def _execute(self, statement: str, values: Collection[Any]) -> list[Any]:
        if not values:
            return []
        with self._source.state.transaction() as sql:
            return execute_for_values(sql, statement, values)


def _listed(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))
