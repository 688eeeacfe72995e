"""One connector's part of the ledger: what it says as a whole, and how its rows are found."""

import hashlib
import json
import socket
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from itertools import starmap, zip_longest
from typing import Any, Generic, TypeVar

from lucille.java import format_instant
from lucille.state.codec import decode_text
from lucille.state.ledger.neighbours import Neighbours, find_neighbours
from lucille.state.ledger.rows import LOOSE_ITEM, DocumentRow, ItemRow, Outcome, SettledRow
from lucille.state.statements import ROWS_A_STATEMENT
from lucille.state.store import JobState

R = TypeVar("R", ItemRow, SettledRow, DocumentRow)

Fingerprint = Sequence[Sequence[str]]
"""What decides a document's outputs: pairs of a part's description and its digest."""


@dataclass
class Summary:
    """A row of `lucille_sources`."""

    run: int = 0
    fingerprint: str = "[]"
    index_identity: str | None = None
    valid_from: int = 0
    """What a run before this one confirmed must be done again."""
    redo_reason: str = ""
    saved_cursor: str | None = None
    baseline: int = 0
    """How many documents had outputs when the ledger last matched a whole listing."""
    routed: int = 0
    """Whether any claim ever had a routing key."""
    job: str | None = None
    target: str | None = None
    config: str | None = None
    host: str | None = None
    reading: str | None = None
    """A digest of the connector's settings and code. The cursor holds only while it is the same."""
    baseline_item: int | None = None
    """The number of the last item when the ledger last matched a whole listing."""
    mark_key: str | None = None
    mark: str | None = None
    """What the index must hold under that key, if it is the index that the ledger describes."""
    next_mark: str | None = None
    """A mark that may have been written since."""
    unchecked: int = 0
    """Whether the index may hold documents that no connector claims."""

    @property
    def is_synced(self) -> bool:
        """Whether the connector's last run had `sync {}`, as only such runs have a fingerprint."""
        return self.fingerprint != "[]"


class Table(Generic[R]):
    """A source's items or documents. They are numbered in the order in which they first came.

    Rows that fail the condition `only` are never returned, but they are counted.
    """

    def __init__(self, state: JobState, source: int, name: str, row: type[R], only: str = "1 = 1") -> None:
        self._state = state
        self._source = source
        self._name = name
        self._row: type[R] = row
        self._select = f"SELECT {', '.join(row.__struct_fields__)} FROM {name} WHERE {only}"

    def last_number(self) -> int:
        found = self._state.query(f"SELECT max(number) FROM {self._name} WHERE source = {self._source}")
        return sum(number or 0 for (number,) in found)

    def count(self) -> int:
        found = self._state.query(f"SELECT count(*) FROM {self._name} WHERE source = {self._source}")
        return sum(count for (count,) in found)

    def numbered(self, numbers: Iterable[int]) -> list[R]:
        listed = ",".join(map(str, numbers))
        return self._rows(f"source = {self._source} AND number IN ({listed})") if listed else []

    def find(self, key: bytes, limit: int = 1) -> list[R]:
        return self._rows(f"key = ? AND source + 0 = {self._source} LIMIT {limit}", key)

    def has_any(self, keys: Sequence[bytes]) -> bool:
        for start in range(0, len(keys), ROWS_A_STATEMENT):
            group = list(keys[start : start + ROWS_A_STATEMENT])
            # With the same number of parameters each time, the statement is compiled once.
            padded = group + group[:1] * (ROWS_A_STATEMENT - len(group))
            if self._rows(f"key IN ({','.join('?' * len(padded))}) AND source + 0 = {self._source} LIMIT 1", *padded):
                return True
        return False

    def after(self, number: int, limit: int, condition: str = "1 = 1") -> list[R]:
        return self._rows(
            f"source = {self._source} AND {condition} AND number > ? ORDER BY number LIMIT {limit}", number
        )

    def pages(self, condition: str = "1 = 1", *, after: int = 0) -> Iterator[list[R]]:
        """Yields the rows that meet a condition, in order, a page at a time. Rows may be changed between pages."""
        number = after
        while page := self.after(number, ROWS_A_STATEMENT, condition):
            yield page
            number = page[-1].number

    def _rows(self, condition: str, *parameters: Any) -> list[R]:
        return list(starmap(self._row, self._state.query(f"{self._select} AND {condition}", *parameters)))


class Ledger:
    """One connector's part of the ledger. `siblings` are the names of all connectors of its config."""

    def __init__(self, state: JobState, connector: str, siblings: Iterable[str]) -> None:
        self.state = state
        self.connector = connector
        self.number = _number_of(state, connector)
        self._siblings = {_number_of(state, name) for name in {connector, *siblings}}
        self.items = Table(state, self.number, "lucille_items", ItemRow)
        self.documents = Table(state, self.number, "lucille_documents", DocumentRow)
        rows = state.query(f"SELECT {_COLUMNS} FROM lucille_sources WHERE source = {self.number}")
        self.summary = Summary(*rows[0]) if rows else Summary()
        self.summary.job, self.summary.target = state.job, state.target
        self.summary.config, self.summary.host = state.config_name, socket.gethostname()
        self.neighbours = self.neighbours_in(self.summary.index_identity)

    @property
    def all_numbers(self) -> str:
        """The sources whose claims count, this one's included, as a list for SQL."""
        return ", ".join(map(str, self.neighbours.present))

    def look_for_neighbours(self) -> None:
        """Finds the neighbours again, as another config may have begun to write to the index, or that may be new."""
        self.neighbours = self.neighbours_in(self.summary.index_identity)

    def neighbours_in(self, index_identity: str | None) -> Neighbours:
        return find_neighbours(self.state, self.number, self._siblings, index_identity, self.summary.reading)

    def begin_run(self, fingerprint: Fingerprint, identity: str | None, redo_reason: str | None) -> None:
        """Moves the summary on to a new run, and works out which of the rows still hold. It writes nothing."""
        summary = self.summary
        summary.run += 1
        if summary.index_identity not in (None, identity):
            redo_reason = redo_reason or "the index is a new one"
            summary.unchecked, summary.mark, summary.next_mark = 1, None, None
        if redo_reason := redo_reason or _difference(json.loads(summary.fingerprint), fingerprint):
            summary.valid_from, summary.redo_reason, summary.saved_cursor = summary.run, redo_reason, None
        summary.fingerprint, summary.index_identity = json.dumps(fingerprint), identity
        if summary.baseline_item is None:
            summary.baseline_item = self.items.last_number()
        self.look_for_neighbours()

    def update_summary(self, **values: Any) -> None:
        """Writes only the given columns of the summary, as other threads may write the others."""
        with self.state.transaction() as sql:
            assignments = ", ".join(f"{name} = ?" for name in values)
            sql.execute(f"UPDATE lucille_sources SET {assignments} WHERE source = {self.number}", [*values.values()])
            vars(self.summary).update(values)

    def item_keys(self, numbers: Iterable[int]) -> dict[int, str]:
        """The keys of items, by number. Documents that were published in no item have no key here."""
        return {item.number: decode_text(item.key) for item in self.items.numbered(numbers) if item.key != LOOSE_ITEM}

    def confirmed_hashes(self, item: int, numbers: range) -> dict[bytes | None, int]:
        """The document's number for each hash, among those in a range that are the item's own and need nothing done."""
        query = f"SELECT hash, number FROM lucille_documents WHERE {self.confirmed_in_range()}"
        return dict(self.state.query(query, numbers.start, numbers.stop, item))

    def confirmed_in_range(self) -> str:
        """The SQL condition for the documents in a range that are an item's own and need nothing done.

        Its parameters are the start and the end of the range, and the item.
        """
        return (
            f"source = {self.number} AND number >= ? AND number < ? AND item + 0 = ? AND hash IS NOT NULL"
            f" AND shared + 0 = 0 AND outcome <> {Outcome.REMOVED} AND run >= {self.summary.valid_from}"
        )

    def item_data(self, item: int) -> str | None:
        found = self.state.query(f"SELECT data FROM lucille_item_data WHERE source = {self.number} AND item = ?", item)
        return next((data for (data,) in found), None)

    def record_run(self, run_id: str) -> None:
        now = format_instant(datetime.now(UTC), nanosecond=0)
        self.save()
        with self.state.transaction() as sql:
            sql.execute(f"INSERT INTO lucille_runs VALUES ({self.number}, {self.summary.run}, ?, ?)", [run_id, now])

    def save(self) -> None:
        with self.state.transaction() as sql:
            sql.execute(f"DELETE FROM lucille_sources WHERE source = {self.number}")
            sql.execute(_INSERT, [self.number, *astuple(self.summary)])

    def register(self) -> None:
        """Makes the source known to its neighbours, unless it is already."""
        with self.state.transaction() as sql:
            sql.execute(f"{_INSERT} ON CONFLICT DO NOTHING", [self.number, *astuple(self.summary)])

    def settled_items(self) -> Table[SettledRow]:
        """The items of which nothing is left to do unless they change."""
        settled = f"run >= {self.summary.valid_from} AND leftovers = 0 AND missed = 0"
        return Table(self.state, self.number, "lucille_items", SettledRow, only=settled)

    def is_shared_with_another_config(self) -> bool:
        others = ", ".join(map(str, self.neighbours.present - self._siblings))
        return bool(others) and any(
            self.state.query(f"SELECT 1 FROM {table} WHERE source IN ({others}) LIMIT 1")
            for table in ("lucille_claims", "lucille_children", "lucille_finished")
        )

    def count_with_outputs(self) -> int:
        found = self.state.query(f"SELECT count(DISTINCT document) FROM lucille_claims WHERE source = {self.number}")
        return sum(count for (count,) in found)


_COLUMNS = ", ".join(Summary.__dataclass_fields__)
_INSERT = f"INSERT INTO lucille_sources (source, {_COLUMNS}) VALUES (?{', ?' * len(Summary.__dataclass_fields__)})"


def _number_of(state: JobState, connector: str) -> int:
    digest = hashlib.sha256(f"{state.job} {connector}".encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:6]) >> 1  # SQLite keeps this in six bytes.


def _difference(old: Fingerprint, new: Fingerprint) -> str | None:
    for (old_part, old_digest), (part, digest) in zip_longest(old, new, fillvalue=("", "")):
        if digest != old_digest:
            return f"{part if len(new) >= len(old) else old_part} changed"
    return None
