"""Changing the embedded index."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from lucille import use_write_ahead_log
from lucille.builtin.indexers.embedded_format import connect, create_tables, is_empty
from lucille.builtin.indexers.embedded_rows import Row, Vector
from lucille.java import as_text

_ROWS_PER_STATEMENT = 1024
_DELETES = tuple(
    f"DELETE FROM {table} WHERE {key} IN (SELECT value FROM json_each(?))"
    for table, key in [("documents", "key"), ("fulltext", "rowid"), ("vectors", "document"), ("lookups", "document")]
)


class EmbeddedWriter:
    """Each change is one transaction, which outlasts a kill of the process once its method has returned.

    sqlite3 gives up the GIL around each step and may wait milliseconds to get it back from a busy thread. So rows are
    written many to a statement and read as one aggregate, never one by one.
    """

    def __init__(self, path: Path) -> None:
        self._database = connect(path, writable=True)
        try:
            self._database.execute("PRAGMA page_size = 16384")
            use_write_ahead_log(self._database)
            self._database.executescript(
                "PRAGMA synchronous = NORMAL;"
                "PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 2000; PRAGMA temp_store = MEMORY;"
                "CREATE TEMP TABLE texts (key INTEGER PRIMARY KEY, title, body, labels)"
            )
            with self._transaction():
                if is_empty(self._database):
                    create_tables(self._database)
        except BaseException:
            self._database.close()
            raise

    def write(self, index: str, rows: Sequence[Row], deleted_ids: Sequence[str]) -> None:
        """Adds or replaces `rows` and removes `deleted_ids`."""
        with self._transaction():
            for ids in _chunks([*(row.id for row in rows), *deleted_ids]):
                old_keys, last_key, lookup_fields = self._database.execute(
                    "SELECT json_group_array(key), (SELECT coalesce(max(key), 0) FROM documents),"
                    " (SELECT json_group_array(name) FROM lookup_fields)"
                    f" FROM documents WHERE index_name = ? AND id IN {_placeholders(len(ids))}",
                    (index, *ids),
                ).fetchone()
                self._delete(old_keys)
            if rows:
                self._add(index, list(enumerate(rows, last_key + 1)), msgspec.json.decode(lookup_fields))

    def delete_by_field(self, index: str, field: str, value: str) -> None:
        """The first use of a field reads every document, to fill `lookups`. From then on, writes keep that current."""
        with self._transaction():
            if self._database.execute("INSERT OR IGNORE INTO lookup_fields VALUES (?)", (field,)).rowcount:
                documents = self._database.execute("SELECT key, id, fields FROM documents")
                while chunk := documents.fetchmany(100):
                    self._add_lookups(chunk, [field])
            (keys,) = self._database.execute(
                "SELECT json_group_array(key) FROM lookups CROSS JOIN documents ON key = document"
                " WHERE field = ? AND value = ? AND index_name = ?",
                (field, value, index),
            ).fetchone()
            self._delete(keys)

    def flush(self) -> None:
        """Moves what was written from the log to the file and the disk, as far as readers allow."""
        self._database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        # Without a log the index is one file, which can be copied, and read in a folder that is not writable.
        with contextlib.suppress(sqlite3.OperationalError):  # Someone else has it open, so the log stays.
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
        self._database.close()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        self._database.execute("BEGIN IMMEDIATE")
        with self._database:
            yield

    def _add(self, index: str, rows: list[tuple[int, Row]], lookup_fields: list[str]) -> None:
        self._insert("documents", [(key, index, row.id, row.fields) for key, row in rows])
        # FTS5 makes a segment for each statement, so one statement must bring all the texts.
        self._insert("texts", [(key, row.title, row.body, row.labels) for key, row in rows])
        self._database.execute("INSERT INTO fulltext (rowid, title, body, labels) SELECT * FROM texts")
        self._database.execute("DELETE FROM texts")
        self._add_vectors([(key, vector) for key, row in rows for vector in row.vectors])
        if lookup_fields:
            self._add_lookups([(key, row.id, row.fields) for key, row in rows], lookup_fields)

    def _add_vectors(self, vectors: list[tuple[int, Vector]]) -> None:
        @functools.cache
        def field_key(*field: str | int) -> Any:
            self._database.execute("INSERT OR IGNORE INTO vector_fields VALUES (NULL, ?, ?, ?)", field)
            found = "SELECT key FROM vector_fields WHERE name = ? AND model = ? AND dimensions = ?"
            return self._database.execute(found, field).fetchone()[0]

        self._insert(
            "vectors", [(key, v.child, field_key(v.field, v.model, len(v.data) // 4), v.data) for key, v in vectors]
        )

    def _add_lookups(self, documents: Iterable[tuple[int, str, str]], names: list[str]) -> None:
        lookups = []
        for key, doc_id, as_json in documents:
            fields = msgspec.json.decode(as_json) | {"id": doc_id}
            for name in names:
                values = fields[name] if isinstance(fields.get(name), list) else [fields.get(name)]
                texts = {as_text(value) for value in values if isinstance(value, str | int | float)}
                lookups += [(key, name, text) for text in texts]
        self._insert("lookups", lookups)

    def _insert(self, table: str, rows: Sequence[tuple[object, ...]]) -> None:
        for chunk in _chunks(rows):
            values = ",".join([_placeholders(len(chunk[0]))] * len(chunk))
            self._database.execute(f"INSERT INTO {table} VALUES {values}", list(chain(*chunk)))

    def _delete(self, keys_as_json: str) -> None:
        if keys_as_json != "[]":
            for statement in _DELETES:
                self._database.execute(statement, (keys_as_json,))


def _placeholders(count: int) -> str:
    return f"({','.join('?' * count)})"


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Only three sizes, since sqlite3 keeps each statement that it has compiled, with its last values."""
    start = 0
    for size in (_ROWS_PER_STATEMENT, 32, 1):
        while len(items) - start >= size:
            yield items[start : start + size]
            start += size
