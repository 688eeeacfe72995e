"""The children that each document had when it was last published, for connectors without `sync {}`."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lucille.state.ledger.neighbours import OUTDATED
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, ClaimKind
from lucille.state.statements import execute_for_rows, execute_for_values


class Child(NamedTuple):
    """A row of `lucille_children`."""

    source: int
    parent: bytes
    place: bytes
    variant: int
    detail: str | None
    run: int
    publication: int
    """Which of the run's publications of the parent last wrote it."""
    refused: int | None

    @property
    def address(self) -> Address:
        return Address.from_columns(self.place, self.detail)


class ChildTable:
    """One connector's rows of `lucille_children`, with those that it left under an earlier name."""

    def __init__(self, ledger: Ledger) -> None:
        self.run = time.time_ns()
        self._ledger = ledger
        self._state = ledger.state
        self._own = ", ".join(map(str, {ledger.number, *ledger.neighbours.departed}))
        self._is_registered = False

    def has_rows(self) -> bool:
        return bool(self._state.query(f"SELECT 1 FROM lucille_children WHERE source IN ({self._own}) LIMIT 1"))

    def copy_claims(self) -> None:
        """Takes over what the ledger knows, for a connector that has lost its `sync {}`."""
        if self._ledger.summary.run and self._ledger.summary.mark != OUTDATED:
            with self._state.transaction() as sql:
                sql.execute(
                    "INSERT INTO lucille_children (source, parent, place, variant, detail, run, publication)"
                    " SELECT doc.source, doc.key, place, variant, detail, 0, 0 FROM lucille_documents doc"
                    " JOIN lucille_claims claim ON claim.source = doc.source AND claim.document = doc.number"
                    f" WHERE doc.source = {self._ledger.number} AND kind = {ClaimKind.CHILD} ON CONFLICT DO NOTHING"
                )

    def add(self, children: Iterable[tuple[bytes, Address, int, bytes | None]]) -> None:
        """Records children.

        Each is a parent's key, a child's address, the publication, and the key of an item that is leaving.
        """
        rows = {}
        for parent, address, publication, leaving in children:
            place, variant, detail = address.columns()
            rows[parent, place, variant] = parent, place, variant, detail, publication, leaving
        if not rows:
            return
        if not self._is_registered:
            self._ledger.register()
            self._is_registered = True
        with self._state.transaction(durable=False) as sql:
            execute_for_rows(
                sql,
                "INSERT INTO lucille_children (source, run, parent, place, variant, detail, publication, leaving)"
                " VALUES $rows ON CONFLICT (source, parent, place, variant) DO UPDATE"
                " SET run = excluded.run, publication = excluded.publication, leaving = excluded.leaving",
                f"({self._ledger.number}, {self.run}, ?, ?, ?, ?, ?, ?)",
                rows.values(),
            )

    def give_up(self, addresses: Iterable[Address]) -> None:
        """Forgets the children at these places, which now hold something that is not tracked here."""
        places = {address.columns()[0] for address in addresses}
        self._execute(f"DELETE FROM lucille_children WHERE place IN ($rows) AND source + 0 IN ({self._own})", places)

    def note_refused(self, parents: Collection[bytes]) -> None:
        statement = f"UPDATE lucille_children SET refused = 1 WHERE parent IN ($rows) AND source IN ({self._own})"
        self._execute(statement, parents)

    def finish(self, items: Collection[bytes]) -> None:
        """Leaves the children of items that have left the source in the index for good."""
        rows = f"lucille_children WHERE leaving IN ($rows) AND source + 0 = {self._ledger.number}"
        self._execute(f"INSERT INTO lucille_finished SELECT place, source FROM {rows} ON CONFLICT DO NOTHING", items)
        self._execute(f"DELETE FROM {rows}", items)

    def not_written_by(self, publications: Mapping[bytes, int]) -> list[Child]:
        """The children of these parents that the given publication of each did not write."""
        # CROSS JOIN keeps SQLite from starting with the larger table.
        query = (
            f"WITH latest (key, own) AS (VALUES $rows) SELECT {', '.join(Child._fields)}"
            f" FROM latest CROSS JOIN lucille_children WHERE source IN ({self._own}) AND parent = latest.key"
            f" AND (run <> {self.run} OR publication <> latest.own)"
        )
        with self._state.transaction(durable=False) as sql:
            return list(map(Child._make, execute_for_rows(sql, query, "(?, ?)", publications.items())))

    def taken_by_others(self, stale: Sequence[Child]) -> set[tuple[bytes, int]]:
        """The places of these children that another parent or connector has too, each with its variant."""
        self._ledger.look_for_neighbours()
        everyone, places = self._ledger.all_numbers, {child.place for child in stale}
        at_place = f"WHERE place IN ($rows) AND source + 0 IN ({everyone})"
        rows = self._execute(f"SELECT source, parent, place, variant FROM lucille_children {at_place}", places)
        taken = {row[2:] for row in set(rows) - {child[:4] for child in stale}}
        claims = f"SELECT place, variant FROM lucille_claims {at_place} AND source <> {self._ledger.number}"
        taken.update(self._execute(claims, places))
        finished = {place for (place,) in self._execute(f"SELECT place FROM lucille_finished {at_place}", places)}
        return taken | {(child.place, child.variant) for child in stale if child.place in finished}

    def remove(self, children: Iterable[Child]) -> None:
        with self._state.transaction(durable=False) as sql:
            sql.executemany(
                "DELETE FROM lucille_children WHERE source = ? AND parent = ? AND place = ? AND variant = ?",
                [child[:4] for child in children],
            )

    def _execute(self, statement: str, values: Collection[bytes]) -> list[Any]:
        if not values:
            return []
        with self._state.transaction(durable=False) as sql:
            return execute_for_values(sql, statement, values)
