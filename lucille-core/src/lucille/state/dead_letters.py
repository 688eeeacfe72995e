"""Dead letters: the documents that failed, as they were published, kept until their id has another outcome."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from lucille.document import Document
from lucille.java import format_instant
from lucille.results import FailedDocument
from lucille.state.codec import decode_document, decode_text, encode_document, encode_text, short_key
from lucille.state.statements import execute_for_values
from lucille.state.store import JobState

_COLUMNS = "id, connector, failed_id, step, reason, item, run_id, failed_at, document"
_FORGET_OLD = "DELETE FROM lucille_dead_letters WHERE {} AND job = ? AND connector = ? AND run_id <> ?"
_LETTERS_A_PAGE = 20  # Few, as a document may be large.


@dataclass(frozen=True)
class DeadLetter:
    """A document that failed, with the step and the reason."""

    id: str
    """The id that was published."""
    connector: str
    failed_id: str
    """The same, or the id of the first of its children that failed."""
    step: str
    reason: str
    item: str | None
    """The key of the file or page that it came from."""
    run_id: str
    failed_at: str
    document: Document | None
    """None for a record that could not be read, which only its connector can try again."""

    @classmethod
    def of(cls, failure: FailedDocument, item: str | None) -> Self:
        now = format_instant(datetime.now(UTC), nanosecond=0)
        document = None if failure.step == "connector" else failure.document
        return cls(
            failure.document.id, failure.connector, failure.id, failure.step, failure.reason, item, "", now, document
        )


class DeadLetters:
    """The dead letters of one config and target. With `by_connector`, each connector has its own ids."""

    def __init__(self, state: JobState, run_id: str, *, by_connector: bool) -> None:
        self._state = state
        self._run_id = run_id
        self._by_connector = by_connector
        self._may_have_any: bool | None = None

    @property
    def is_empty(self) -> bool:
        """Whether it is sure that there are none, so that a run without failures need not touch the store."""
        if self._may_have_any is None:
            self._may_have_any = bool(self._query("SELECT 1 FROM lucille_dead_letters WHERE job = ? LIMIT 1"))
        return not self._may_have_any

    def record(self, connector: str, outcomes: Mapping[str, DeadLetter | None]) -> None:
        """Replaces the letters of these ids, or clears them where the outcome is None."""
        if not outcomes:
            return
        self._may_have_any = True
        scope, arguments = (" AND connector = ?", [connector]) if self._by_connector else ("", [])
        with self._state.transaction() as sql:
            statement = f"DELETE FROM lucille_dead_letters WHERE key IN ($rows) AND job = ?{scope}"
            execute_for_values(sql, statement, map(short_key, outcomes), self._state.job, *arguments)
            sql.executemany(
                f"INSERT INTO lucille_dead_letters (job, {_COLUMNS}, key) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (self._to_row(letter) for letter in outcomes.values() if letter is not None),
            )

    def clear_old_rejections(self, connector: str, items: Sequence[str] | None = None) -> None:
        """Forgets the unreadable records of earlier runs, among items that were read again, or among all.

        Such a record is often filed under its line number, so no later outcome has its id.
        """
        if items == [] or self.is_empty:
            return
        if items is None:
            with self._state.transaction() as sql:
                sql.execute(_FORGET_OLD.format("document IS NULL"), [self._state.job, connector, self._run_id])
        else:
            self._forget_old("document IS NULL AND item IN ($rows)", map(short_key, items), connector)

    def clear_removed(self, connector: str, keys: Sequence[bytes]) -> None:
        """Forgets the earlier failures of documents that have left the source, so that no replay brings them back."""
        if keys and not self.is_empty:
            self._forget_old("key IN ($rows)", keys, connector)

    def _forget_old(self, condition: str, values: Iterable[bytes], connector: str) -> None:
        with self._state.transaction() as sql:
            execute_for_values(sql, _FORGET_OLD.format(condition), values, self._state.job, connector, self._run_id)

    def clear(self) -> None:
        if not self.is_empty:
            with self._state.transaction() as sql:
                sql.execute("DELETE FROM lucille_dead_letters WHERE job = ?", [self._state.job])

    def count(self) -> int:
        return sum(count for (count,) in self._query("SELECT count(*) FROM lucille_dead_letters WHERE job = ?"))

    def count_replayable(self) -> dict[str, int]:
        """The number of dead letters that can be replayed, by connector."""
        query = "SELECT connector, count(document) FROM lucille_dead_letters WHERE job = ? GROUP BY connector"
        return dict(self._query(query))

    def read(self, connector: str | None = None) -> Iterator[DeadLetter]:
        """Yields the dead letters in the order of their ids.

        It reads a page at a time, so that letters may be written meanwhile.
        """
        query = (
            f"SELECT {_COLUMNS}, key FROM lucille_dead_letters WHERE job = ? AND (key, connector) > (?, ?)"
            f" ORDER BY key, connector LIMIT {_LETTERS_A_PAGE}"
        )
        after: Sequence[Any] = (b"", "")
        while page := self._query(query, *after):
            after = page[-1][-1], page[-1][1]
            yield from (_from_row(*row[:-1]) for row in page if connector in (None, row[1]))

    def about(self, text: str, limit: int) -> list[DeadLetter]:
        """The dead letters whose id, failed child's id or item is this text."""
        query = f"SELECT {_COLUMNS} FROM lucille_dead_letters WHERE job = ? AND (? IN (key, item) OR failed_id = ?)"
        rows = self._query(f"{query} ORDER BY key LIMIT {limit}", short_key(text), encode_text(text))
        return [_from_row(*row) for row in rows]

    def _query(self, statement: str, *arguments: Any) -> list[Any]:
        return self._state.query(statement, self._state.job, *arguments)

    def _to_row(self, letter: DeadLetter) -> tuple[Any, ...]:
        return (
            *(self._state.job, encode_text(letter.id), letter.connector, encode_text(letter.failed_id), letter.step),
            encode_text(letter.reason),
            None if letter.item is None else short_key(letter.item),
            *(self._run_id, letter.failed_at),
            None if letter.document is None else encode_document(letter.document),
            short_key(letter.id),
        )


def _from_row(
    doc_id: bytes,
    connector: str,
    failed_id: bytes,
    step: str,
    reason: bytes,
    item: bytes | None,
    run_id: str,
    failed_at: str,
    document: bytes | None,
) -> DeadLetter:
    return DeadLetter(
        *(decode_text(doc_id), connector, decode_text(failed_id), step, decode_text(reason)),
        None if item is None else decode_text(item),
        *(run_id, failed_at),
        None if document is None else decode_document(document),
    )
