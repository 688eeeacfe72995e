"""Compares the ledger's claims with the ids that an index really holds, on disk and so in flat memory."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from lucille.state.codec import decode_text, encode_text, short_key
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, ClaimKind, Outcome
from lucille.state.statements import ROWS_A_STATEMENT

_TABLES = """
    CREATE TABLE held (place BLOB, variant INTEGER, target TEXT, id BLOB, routing BLOB);
    CREATE TABLE claimed (
        place BLOB, variant INTEGER, detail TEXT, source INTEGER, document INTEGER, standing TEXT, key BLOB);
    CREATE TABLE reported (key BLOB, source INTEGER, PRIMARY KEY (key, source));
"""
_INDEXES = """
    CREATE INDEX held_at ON held (place);
    CREATE INDEX claimed_at ON claimed (place);
    CREATE INDEX claimed_by ON claimed (key);
"""
_STANDING = f"""
    CASE WHEN claim.kind = {ClaimKind.DELETION} THEN 'deleted'
         WHEN claim.run < coalesce(doc.live_from, 0) THEN 'stale'
         WHEN doc.outcome = {Outcome.CONFIRMED} AND claim.run = doc.run THEN 'written'
         ELSE 'possible' END"""
# An index may ignore routing keys, so one counts only where the id is also held with the key that is claimed.
_IS_COPY_ON_ANOTHER_SHARD = """(
    NOT EXISTS (SELECT 1 FROM claimed WHERE place = held.place AND coalesce(variant, held.variant) = held.variant)
    AND EXISTS (SELECT 1 FROM held other JOIN claimed USING (place, variant) WHERE other.place = held.place))"""


class Output(NamedTuple):
    """A claimed place, with the source and the document that claim it."""

    address: Address
    source: int
    document: int


class Comparison:
    """A comparison of the claims of some connectors, and of their neighbours, with the ids in an index.

    Give it the index's ids, and then ask it.
    """

    def __init__(self, ledgers: Collection[Ledger]) -> None:
        self._own = ", ".join(str(ledger.number) for ledger in ledgers)
        self._state = next(iter(ledgers)).state
        self._scratch = sqlite3.connect("", check_same_thread=False)  # It is on disk, and gone when it is closed.
        self._scratch.executescript(_TABLES)
        self.targets: set[str | None] = {None}
        """The indexes that the connectors have written to. None is the indexer's own."""
        own = {ledger.number for ledger in ledgers}
        for source in {source for ledger in ledgers for source in ledger.neighbours.present}:
            self._read_claims(source, is_own=source in own)
            self._read_places("lucille_finished", source, ["place"])
            if source not in own:
                self._read_places("lucille_children", source, ["parent", "place", "variant"])

    def close(self) -> None:
        self._scratch.close()

    def add_held(self, addresses: Iterable[Address]) -> None:
        rows = (
            (*each.columns()[:2], each.target, encode_text(each.id), each.routing and encode_text(each.routing))
            for each in addresses
        )
        self._scratch.executemany("INSERT INTO held VALUES (?, ?, ?, ?, ?)", rows)

    def finish(self) -> None:
        """Readies the comparison for questions, once it has been given all the index's ids."""
        self._scratch.executescript(_INDEXES)

    def holds(self, source: int, doc_id: str) -> bool:
        """Whether the index has a document of this id, or any output that this document claims."""
        query = (
            "SELECT 1 FROM held WHERE place = ?1"
            " UNION ALL SELECT 1 FROM claimed JOIN held USING (place) WHERE key = ?1 AND source = ?2"
        )
        return self._scratch.execute(query, [short_key(doc_id), source]).fetchone() is not None

    def leave_out(self, source: int, doc_id: str) -> None:
        """Keeps a document that was reported already out of `missing`, `stale` and `unclaimed`."""
        self._scratch.execute("INSERT OR IGNORE INTO reported VALUES (?, ?)", [short_key(doc_id), source])

    def unclaimed(self) -> Iterator[Address]:
        query = (
            "SELECT DISTINCT target, id, routing FROM held"
            f" WHERE (place NOT IN (SELECT place FROM claimed) OR {_IS_COPY_ON_ANOTHER_SHARD})"
            " AND NOT EXISTS (SELECT 1 FROM reported WHERE key = held.place) ORDER BY id"
        )
        for target, doc_id, routing in self._scratch.execute(query):
            yield Address(target, decode_text(doc_id), routing and decode_text(routing))

    def missing(self) -> Iterator[Output]:
        """The outputs that were confirmed and are not in the index."""
        return self._outputs(
            "standing = 'written' AND place NOT IN (SELECT place FROM held)"
            " AND NOT EXISTS (SELECT 1 FROM claimed WHERE place = claim.place AND standing = 'deleted')"
        )

    def stale(self) -> Iterator[Output]:
        """The outputs that are in the index, though no document that claims them has them any more."""
        return self._outputs(
            "standing IN ('stale', 'deleted') AND place IN (SELECT place FROM held) AND NOT EXISTS"
            " (SELECT 1 FROM claimed WHERE place = claim.place AND standing IN ('written', 'possible'))"
        )

    def _outputs(self, condition: str) -> Iterator[Output]:
        query = (
            f"SELECT place, detail, source, document FROM claimed claim WHERE source IN ({self._own}) AND {condition}"
            " AND NOT EXISTS (SELECT 1 FROM reported WHERE key = claim.key AND source = claim.source)"
        )
        for place, detail, source, document in self._scratch.execute(query):
            yield Output(Address.from_columns(place, detail), source, document)

    def _read_claims(self, source: int, *, is_own: bool) -> None:
        query = (
            f"SELECT place, detail, {_STANDING}, doc.key, document, place, variant FROM lucille_claims claim"
            " JOIN lucille_documents doc ON doc.source = claim.source AND doc.number = claim.document"
            f" WHERE claim.source = {source}"
        )
        for page in self._pages(query, ["document", "place", "variant"]):
            rows = [
                (place, variant, detail, source, document, standing, key)
                for place, detail, standing, key, document, _, variant in page
            ]
            self._scratch.executemany("INSERT INTO claimed VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if is_own:
                self.targets.update(Address.from_columns(place, detail).target for place, detail, *_ in page if detail)

    def _read_places(self, table: str, source: int, key: list[str]) -> None:
        for page in self._pages(f"SELECT place, {', '.join(key)} FROM {table} WHERE source = {source}", key):
            self._scratch.executemany(
                "INSERT INTO claimed (place, standing) VALUES (?, 'possible')", (row[:1] for row in page)
            )

    def _pages(self, query: str, key: list[str]) -> Iterator[list[tuple[Any, ...]]]:
        """Yields a query's rows in pages. The rows must end in the columns of `key`, by which they are paged."""
        columns, placeholders = ", ".join(key), ", ".join("?" * len(key))
        order = f"ORDER BY {columns} LIMIT {ROWS_A_STATEMENT}"
        page = self._state.query(f"{query} {order}")
        while page:
            yield page
            page = self._state.query(f"{query} AND ({columns}) > ({placeholders}) {order}", *page[-1][-len(key) :])
