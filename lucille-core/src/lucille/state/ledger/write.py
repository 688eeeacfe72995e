"""The two commits around every write to the index: the claims before it, and the outcome after."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from operator import attrgetter, itemgetter
from typing import Any

from lucille.state.ledger import first_load
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import MOST_STRAY_DIGESTS, Address, ClaimKind, DocumentUpdate, ItemUpdate, Outcome
from lucille.state.ledger.sharing import Flags, flag_shared, sharing_ids, sharing_places
from lucille.state.ledger.splits import replace_splits
from lucille.state.statements import Sql, execute_for_rows, execute_for_values

ClaimRow = tuple[DocumentUpdate, bytes, int, str | None, int | None]
"""A document, the columns of an address that it claims, and the claim's ClaimKind."""
_ClaimKey = tuple[int, bytes, int]


class LedgerWriter:
    """Makes one run's writes to a connector's ledger. Any thread may call it."""

    def __init__(self, source: Ledger) -> None:
        self._source = source
        self._number, self._run = source.number, source.summary.run
        self._started = time.time()
        self._rows_written = 0

    def claim(self, claims: Sequence[ClaimRow], others: Iterable[DocumentUpdate] = ()) -> list[Address]:
        """Adds to some documents' claims, and voids what was confirmed of them and of the `others`.

        Returns the copies of these outputs that stand under another routing key, which no write replaces.
        """
        rows = {(entry.number, place, variant): (detail, kind) for entry, place, variant, detail, kind in claims}
        documents = chain(map(itemgetter(0), claims), others)
        with self._source.state.transaction() as sql:
            fresh = list({entry.number: entry for entry in documents if not entry.recorded}.values())
            self._announce(sql, fresh)
            shared: Flags = set()
            if self._has_indexes(sql, len(rows), needed=bool(self._source.summary.routed)):
                shared = sharing_ids(sql, self._source, fresh) | sharing_places(sql, self._source, rows)
            self._write_documents(sql, zip(fresh, repeat(Outcome.UNCONFIRMED)))
            displaced = self._displaced(sql, rows) if self._source.summary.routed else []
            self._write_claims(sql, rows)
            flag_shared(sql, shared)
        return displaced

    def settle(
        self, outcomes: Sequence[tuple[DocumentUpdate, Outcome]], ended: Iterable[ItemUpdate], cursor: str | None
    ) -> None:
        """Records how documents ended, the items that have ended with them, and a cursor that is now safe."""
        visits = {visit.number: visit for visit in ended}
        # If this is lost, they are only done again.
        with self._source.state.transaction(durable=False) as sql:
            self._announce(sql, fresh := [entry for entry, _ in outcomes if not entry.recorded])
            deletions = [(each.key, each.number) for each, end in outcomes if each.deletes and end is Outcome.REMOVED]
            has_indexes = self._has_indexes(sql, len(outcomes) + len(visits), needed=bool(deletions))
            shared = sharing_ids(sql, self._source, fresh) if has_indexes else set()
            self._write_documents(sql, outcomes)
            flag_shared(sql, shared)
            sql.executemany(
                f"UPDATE lucille_documents SET {removal(self._run)}"
                f" WHERE key = ? AND source + 0 = {self._number} AND number < ? AND outcome <> {Outcome.REMOVED}",
                deletions,
            )
            statement = f"UPDATE lucille_documents SET refused = 1 WHERE number IN ($rows) AND source = {self._number}"
            execute_for_values(sql, statement, (entry.number for entry, _ in outcomes if entry.refused))
            self._end_items(sql, visits)
            if cursor is not None:
                self._source.summary.saved_cursor = cursor
                sql.execute(f"UPDATE lucille_sources SET saved_cursor = ? WHERE source = {self._number}", [cursor])

    def _has_indexes(self, sql: Sql, coming_rows: int, *, needed: bool) -> bool:
        """Whether the indexes of keys exist, which they do not in a first load.

        It ends a first load if keys must be looked up, or if the load has grown long.
        """
        self._rows_written += coming_rows
        if not first_load.is_first_load(self._source.state, sql):
            return True
        if ends := needed or self._rows_written > first_load.MOST_DEFERRED_ROWS:
            first_load.build_indexes(sql)
        return ends

    def _announce(self, sql: Sql, entries: Sequence[DocumentUpdate]) -> None:
        """Voids the versions of these documents' items, and marks the documents as recorded."""
        visits = {entry.item: entry.visit for entry in entries if entry.visit and not entry.visit.recorded}
        self._write_items(sql, [(visit, None, *_known_strays(visit), 1) for visit in visits.values()])
        for entry in entries:
            entry.recorded = True

    def _displaced(self, sql: Sql, claims: Iterable[_ClaimKey]) -> list[Address]:
        variants = {place: variant for _, place, variant in claims}
        held = execute_for_values(
            sql,
            "SELECT DISTINCT place, variant, detail FROM lucille_claims"
            f" WHERE place IN ($rows) AND source + 0 IN ({self._source.all_numbers})",
            variants,
        )
        return [Address.from_columns(place, detail) for place, variant, detail in held if variant != variants[place]]

    def _write_claims(self, sql: Sql, claims: Mapping[_ClaimKey, tuple[str | None, int | None]]) -> None:
        if set(claims.values()) == {(None, None)}:  # A parameter costs more than a constant.
            row, rows = f"({self._number}, ?, ?, ?, NULL, {self._run}, NULL)", list[tuple[Any, ...]](claims)
        else:
            row, rows = f"({self._number}, ?, ?, ?, ?, {self._run}, ?)", [key + rest for key, rest in claims.items()]
        statement = (
            "INSERT INTO lucille_claims VALUES $rows"
            " ON CONFLICT (source, document, place, variant) DO UPDATE SET run = excluded.run, kind = excluded.kind"
        )
        execute_for_rows(sql, statement, row, rows)

    def _write_documents(self, sql: Sql, outcomes: Iterable[tuple[DocumentUpdate, Outcome]]) -> None:
        """Inserts or updates the rows of documents, each with its outcome.

        Most rows are alike but for their keys and hashes, so the rest stands in the statement, as constants.
        """
        alike = defaultdict(list)
        for entry, outcome in outcomes:
            alike[outcome, entry.ending, entry.outputs_are_known, entry.is_new, entry.location is None].append(entry)
        for (outcome, ending, outputs_are_known, is_new, lacks_location), entries in alike.items():
            succeeded = outcome is ending
            live_from = self._run if succeeded and outputs_are_known else "NULL"
            untidy = 1 if succeeded and (outcome is Outcome.REMOVED or not is_new) else "NULL"
            columns = ["number", "key", "item", *["hash"] * succeeded, *["location"] * (not lacks_location)]
            execute_for_rows(
                sql,
                f"INSERT INTO lucille_documents AS old (source, run, outcome, live_from, untidy, {', '.join(columns)})"
                " VALUES $rows ON CONFLICT (source, number) DO UPDATE SET run = excluded.run, hash = excluded.hash,"
                " outcome = excluded.outcome, location = excluded.location,"
                " live_from = coalesce(excluded.live_from, old.live_from),"
                " untidy = coalesce(excluded.untidy, old.untidy)",
                f"({self._number}, {self._run}, {int(outcome)}, {live_from}, {untidy}{', ?' * len(columns)})",
                map(attrgetter(*columns), entries),
            )

    def _end_items(self, sql: Sql, visits: Mapping[int, ItemUpdate]) -> None:
        count = (
            "SELECT item, count(*) FROM lucille_documents"
            f" WHERE item IN ($rows) AND source = {self._number} GROUP BY item"
        )
        held = dict(execute_for_values(sql, count, (number for number, visit in visits.items() if visit.known)))
        rows = []
        for visit in visits.values():
            leftovers = held.get(visit.number, 0) > visit.documents
            # A newly unreadable record may be any of the leftovers, so it counts as new until it is mended.
            stays_new = not visit.is_whole or (leftovers and visit.has_new_strays)
            strays = _known_strays(visit) if stays_new else _found_strays(visit)
            rows.append((visit, visit.version, *strays, int(leftovers)))
        self._write_items(sql, rows)
        replace_splits(sql, self._source, visits.values())
        execute_for_rows(
            sql,
            "INSERT INTO lucille_item_data VALUES $rows ON CONFLICT (source, item) DO UPDATE SET data = excluded.data",
            f"({self._number}, ?, ?)",
            [(number, visit.data) for number, visit in visits.items() if visit.data is not None],
        )
        if finished := [number for number, visit in visits.items() if visit.is_finished]:
            self._finish_items(sql, finished)

    def _finish_items(self, sql: Sql, items: Sequence[int]) -> None:
        """Forgets items that are leaving the source, but for the places of their outputs, which stay taken."""
        own = f"source = {self._number}"
        documents = f"{own} AND number IN (SELECT number FROM lucille_documents WHERE item IN ($rows) AND {own})"
        live_places = f"""
            SELECT claim.place, claim.source FROM (SELECT * FROM lucille_documents WHERE {documents}) doc
            JOIN lucille_claims claim ON claim.source = doc.source AND claim.document = doc.number
            WHERE claim.run >= coalesce(doc.live_from, 0) AND coalesce(claim.kind, 0) <> {ClaimKind.DELETION}"""
        execute_for_values(sql, f"INSERT INTO lucille_finished {live_places} ON CONFLICT DO NOTHING", items)
        execute_for_values(sql, f"UPDATE lucille_documents SET {removal(self._run)} WHERE {documents}", items)
        execute_for_values(
            sql, f"UPDATE lucille_items SET version = NULL WHERE number IN ($rows) AND source = {self._number}", items
        )

    def _write_items(self, sql: Sql, rows: Sequence[tuple[ItemUpdate, bytes | None, int, bytes | None, int]]) -> None:
        """Inserts or updates the rows of items.

        Each row is an item with its version, the count and digests of its strays, and whether it has leftovers.
        """
        changing = ("version", "run", "documents", "strays", "stray_digests", "leftovers", "missed", "read_at")
        execute_for_rows(
            sql,
            f"INSERT INTO lucille_items (source, number, key, {', '.join(changing)}) VALUES $rows"
            " ON CONFLICT (source, number) DO UPDATE SET "
            + ", ".join(f"{name} = excluded.{name}" for name in changing),
            f"({self._number}, ?, ?, ?, {self._run}, ?, ?, ?, ?, 0, {self._started!r})",
            [(each.number, each.key, version, each.documents, *rest) for each, version, *rest in rows],
        )
        for visit, *_ in rows:
            visit.recorded = True


def _known_strays(item: ItemUpdate) -> tuple[int, bytes | None]:
    return (item.known.strays, item.known.stray_digests) if item.known else (0, None)


def _found_strays(item: ItemUpdate) -> tuple[int, bytes | None]:
    strays = (item.strays or [])[:MOST_STRAY_DIGESTS]
    return len(strays), b"".join(strays) or None


def removal(run: int) -> str:
    """The assignments that make all of a document's claims stale."""
    return f"outcome = {Outcome.REMOVED}, hash = NULL, live_from = {run + 1}, untidy = 1"
