"""The writer of the embedded index, which keeps its tables in step."""

import contextlib
import functools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from lucille.components.write_ahead_log import use_write_ahead_log
from lucille.embedded.filters import exact_values
from lucille.embedded.format import connect, create_tables, is_empty, write_meta
from lucille.embedded.migration import bring_up_to_date, recipe_key
from lucille.embedded.rows import Row, Vector
from lucille.embedded.texts import TextFinder, finder_for

_ROWS_PER_STATEMENT = (1000, 100, 10, 1)
_KEYS_PER_DELETION = 4096
_DELETES = tuple(
    f"DELETE FROM {table} WHERE {key} IN (SELECT value FROM json_each(?))"
    for table, key in [("documents", "key"), ("vectors", "document"), ("lookups", "document")]
)


class EmbeddedWriter:
    """Writes to an embedded index. Each change is one transaction, which outlasts a kill once its method returns.

    sqlite3 gives up the GIL around each step and may wait milliseconds to get it back from a busy thread. So rows are
    written many to a statement, and keys are read as one aggregate.
    """

    def __init__(self, path: Path) -> None:
        """Creates or migrates the file."""
        self._has_deleted = False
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
                bring_up_to_date(self._database)
        except BaseException:
            self._database.close()
            raise

    def write(self, index: str, rows: Sequence[Row], deleted_ids: Sequence[str]) -> None:
        """Adds or replaces `rows` and removes `deleted_ids`."""
        with self._transaction():
            old_keys = []
            for ids in _chunks([*(row.id for row in rows), *deleted_ids]):
                old_keys += self._list(
                    "SELECT json_group_array(key) FROM documents"
                    f" WHERE index_name = ? AND id IN {_placeholders(len(ids))}",
                    (index, *ids),
                )
            self._delete(old_keys)
            if rows:
                self._add(index, rows)

    def clear_readers(self, index: str, ids: Sequence[str]) -> None:
        """Empties the field `readers` of those documents that exist."""
        with self._transaction():
            for doc_id in ids:
                found = self._database.execute(
                    "SELECT documents.key, fields, recipes.recipe FROM documents"
                    " JOIN recipes ON recipes.key = documents.recipe WHERE id = ? AND index_name = ?",
                    (doc_id, index),
                )
                for key, old, recipe in found.fetchall():
                    fields = {**msgspec.json.decode(old, type=dict[str, msgspec.Raw]), "readers": msgspec.Raw(b"[]")}
                    self._replace_readers(key, old, msgspec.json.encode(fields).decode(), finder_for(recipe))
                    self._database.execute("DELETE FROM lookups WHERE document = ? AND field = 'readers'", (key,))

    def write_meta(self, name: str, value: str) -> None:
        write_meta(self._database, name, value)

    def delete_by_field(self, index: str, field: str, value: str) -> None:
        """Deletes the documents that have this value in this field.

        The first use of a field reads every document, to fill `lookups`. From then on, writes keep that current.
        """
        with self._transaction():
            if self._database.execute("INSERT OR IGNORE INTO lookup_fields VALUES (?)", (field,)).rowcount:
                documents = self._database.execute("SELECT key, id, fields FROM documents")
                while chunk := documents.fetchmany(100):
                    self._add_lookups(chunk, [field])
            keys = self._list(
                "SELECT json_group_array(key) FROM lookups CROSS JOIN documents ON key = document"
                " WHERE field = ? AND value = ? AND index_name = ?",
                (field, value, index),
            )
            self._delete(keys)

    def flush(self) -> None:
        """Moves what was written from the log to the file and the disk, as far as readers allow."""
        self._forget_unused_languages()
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

    def _add(self, index: str, new_rows: Sequence[Row]) -> None:
        (last_key,) = self._database.execute("SELECT coalesce(max(key), 0) FROM documents").fetchone()
        rows = list(enumerate(new_rows, last_key + 1))
        recipes = {recipe: recipe_key(self._database, recipe) for recipe in {row.recipe for row in new_rows}}
        self._insert("documents", [(key, index, row.id, row.fields, recipes[row.recipe]) for key, row in rows])
        self._insert("texts", [(key, row.title, row.body, row.labels) for key, row in rows])
        self._apply_texts(None)
        self._add_vectors([(key, vector) for key, row in rows for vector in row.vectors])
        if lookup_fields := self._list("SELECT json_group_array(name) FROM lookup_fields"):
            self._add_lookups([(key, row.id, row.fields) for key, row in rows], lookup_fields)

    def _replace_readers(self, key: int, old: str, new: str, finder: TextFinder) -> None:
        self._database.execute("UPDATE documents SET fields = ? WHERE key = ?", (new, key))
        if finder.is_searched("readers"):
            for command, fields in ("delete", old), (None, new):
                self._insert("texts", [(key, *finder.terms(fields))])
                self._apply_texts(command)

    def _apply_texts(self, command: str | None) -> None:
        """Adds the terms in `texts`, or deletes them. It is one statement, as FTS5 makes a segment for each."""
        self._database.execute(
            "INSERT INTO fulltext (fulltext, rowid, title, body, labels) SELECT ?, * FROM texts", (command,)
        )
        self._database.execute("DELETE FROM texts")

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
                lookups += [(key, name, text) for text in exact_values(fields.get(name))]
        self._insert("lookups", lookups)

    def _insert(self, table: str, rows: Sequence[tuple[object, ...]]) -> None:
        for chunk in _chunks(rows):
            values = ",".join([_placeholders(len(chunk[0]))] * len(chunk))
            self._database.execute(f"INSERT INTO {table} VALUES {values}", list(chain(*chunk)))

    def _delete(self, keys: list[int]) -> None:
        for start in range(0, len(keys), _KEYS_PER_DELETION):
            keys_as_json = msgspec.json.encode(keys[start : start + _KEYS_PER_DELETION]).decode()
            self._has_deleted = True
            self._delete_terms(keys_as_json)
            for statement in _DELETES:
                self._database.execute(statement, (keys_as_json,))

    def _delete_terms(self, keys_as_json: str) -> None:
        documents = self._database.execute(
            "SELECT documents.key, fields, recipes.recipe FROM documents JOIN recipes ON recipes.key = documents.recipe"
            " WHERE documents.key IN (SELECT value FROM json_each(?))",
            (keys_as_json,),
        )
        while chunk := documents.fetchmany(32):
            self._insert("texts", [(key, *finder_for(recipe).terms(fields)) for key, fields, recipe in chunk])
        self._apply_texts("delete")

    def _forget_unused_languages(self) -> None:
        """Deletes the recipes that no document has any more, as a query is analyzed in each recipe's language."""
        languages = self._list("SELECT json_group_array(DISTINCT json_extract(recipe, '$.language')) FROM recipes")
        if self._has_deleted and len(languages) > 1:
            self._database.execute("DELETE FROM recipes WHERE key NOT IN (SELECT recipe FROM documents)")
        self._has_deleted = False

    def _list(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """The JSON array that a statement gives."""
        (as_json,) = self._database.execute(statement, parameters).fetchone()
        return msgspec.json.decode(as_json, type=list)


def _placeholders(count: int) -> str:
    return f"({','.join('?' * count)})"


def _chunks(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Cuts items into groups of a few fixed sizes, since sqlite3 keeps each compiled statement and its values."""
    start = 0
    for size in _ROWS_PER_STATEMENT:
        while len(items) - start >= size:
            yield items[start : start + size]
            start += size
