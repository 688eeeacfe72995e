"""The SQL for one table of documents."""

import json
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier, Literal

from lucille import IndexerError
from lucille_postgres.connection import Connection
from lucille_postgres.rows import Row, json_patterns, original_id, stored_id, stored_text

COLUMNS = {"id": "text", "fields": "jsonb", "search": "tsvector"}
OPERATOR_CLASSES = {"cosine": "vector_cosine_ops", "l2": "vector_l2_ops", "inner_product": "vector_ip_ops"}
MAX_INDEXED_DIMENSIONS = 2000

_VECTOR_COMMENT = "Lucille vector"
_MARKS_COMMENT = "Lucille marks "
_STAGING = """CREATE TEMPORARY TABLE IF NOT EXISTS lucille_staging
    (id text, fields jsonb, title text, body text, vectors text[]) ON COMMIT DELETE ROWS"""


def check_name(name: str) -> str:
    """PostgreSQL would cut a longer name short, and two names could become one."""
    if not name or stored_text(name) != name or len(name.encode()) > 63:
        raise ValueError(f"{name!r} cannot name a table or a column, which takes 1 to 63 bytes without NUL")
    return name


@dataclass(frozen=True)
class Column:
    """A column of an existing table."""

    kind: str
    comment: str | None = None
    is_generated: bool = False

    @property
    def vector_length(self) -> int | None:
        found = re.fullmatch(r"vector\((\d+)\)", self.kind)
        return int(found[1]) if found else None


class Table:
    """One table of documents. Its methods run in the caller's transaction."""

    def __init__(self, connection: Connection, schema: str | None, name: str) -> None:
        self._connection = connection
        self.identifier = Identifier(schema, name) if schema else Identifier(name)
        self.quoted_name = self.identifier.as_string(connection)

    def identity(self) -> str | None:
        """The comment tells tables apart across servers, where numbers repeat. The file changes on TRUNCATE."""
        found = self._connection.execute(
            "SELECT concat_ws(' ', obj_description(oid, 'pg_class'), oid, relfilenode) FROM pg_class"
            " WHERE oid = to_regclass($1)",
            [self.quoted_name],
        ).fetchone()
        return None if found is None else str(found[0])

    def columns(self) -> dict[str, Column]:
        """Empty if there is no such table."""
        found = self._connection.execute(
            "SELECT attname, format_type(atttypid, atttypmod), col_description(attrelid, attnum), attgenerated <> ''"
            " FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped",
            [self.quoted_name],
        )
        return {name: Column(kind.rpartition(".")[2], comment, generated) for name, kind, comment, generated in found}

    def own_vectors(self) -> dict[str, int]:
        """The vector columns that Lucille added, perhaps in another lane a moment ago, with their lengths."""
        ours = {name: each for name, each in self.columns().items() if each.comment == _VECTOR_COMMENT}
        return {name: each.vector_length for name, each in ours.items() if each.vector_length}

    def create_if_missing(self, *, index_fields: bool) -> None:
        """Changes nothing that is there, so that a user who may only write rows can use a table made by another."""
        self._lock_definition()
        if columns := self.columns():
            for name, kind in COLUMNS.items():
                if (found := columns.get(name, Column("missing")).kind) != kind:
                    raise IndexerError(
                        f'in the table {self.quoted_name}, the column "{name}" is {found} and must be {kind}; '
                        "name another table, or change this one",
                        retryable=False,
                    )
            return
        self._run("CREATE TABLE {table} (id text PRIMARY KEY, fields jsonb NOT NULL, search tsvector NOT NULL)")
        self._run("CREATE INDEX ON {table} USING gin (search)")
        if index_fields:
            self._run("CREATE INDEX ON {table} USING gin (fields jsonb_path_ops)")
        self._run("COMMENT ON TABLE {table} IS {comment}", comment=Literal(f"Lucille index {uuid.uuid4()}"))

    def vector_column(self, name: str, length: int, distance: str) -> Column:
        """The column of this name, whatever its type. A missing one is added, and takes over what `fields` holds."""
        self._lock_definition()
        if name not in self.columns():
            parts = {"name": Identifier(name), "key": Literal(name), "length": Literal(length)}
            self._connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            self._run("ALTER TABLE {table} ADD {name} vector({length})", **parts)
            self._run("COMMENT ON COLUMN {table}.{name} IS {comment}", comment=Literal(_VECTOR_COMMENT), **parts)
            self._run(
                "UPDATE {table} SET {name} = (fields ->> {key})::vector, fields = fields - {key}"
                " WHERE CASE WHEN jsonb_typeof(fields -> {key}) = 'array' THEN jsonb_array_length(fields -> {key})"
                " = {length} AND fields ->> {key} ~ '^\\[[-0-9., ]*\\]$' END",
                **parts,
            )
            if length <= MAX_INDEXED_DIMENSIONS:
                operators = Identifier(OPERATOR_CLASSES[distance])
                self._run("CREATE INDEX ON {table} USING hnsw ({name} {operators})", operators=operators, **parts)
        return self.columns()[name]

    def upsert(self, rows: Iterable[Row], vectors: Sequence[str], language: str) -> None:
        self._connection.execute(_STAGING)
        with self._connection.cursor().copy("COPY pg_temp.lucille_staging FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        changed = [Identifier(name) for name in ("fields", "search", *vectors)]
        self._run(
            "INSERT INTO {table} (id, {changed}) SELECT id, fields,"
            " setweight(to_tsvector({language}::regconfig, title), 'A') || to_tsvector({language}::regconfig, body)"
            " {vectors} FROM pg_temp.lucille_staging ORDER BY id ON CONFLICT (id) DO UPDATE SET {updates}",
            changed=SQL(", ").join(changed),
            language=Literal(language),
            vectors=SQL("").join(SQL(", vectors[{}]::vector").format(n + 1) for n in range(len(vectors))),
            updates=SQL(", ").join(SQL("{0} = excluded.{0}").format(name) for name in changed),
        )

    def delete(self, ids: Sequence[str]) -> None:
        self._run("DELETE FROM {table} WHERE id = ANY($1::text[])", [stored_id(doc_id) for doc_id in ids])

    def delete_by_field(self, field: str, value: str) -> None:
        if field == "id":
            self.delete([value])
        else:
            self._run("DELETE FROM {table} WHERE fields @> ANY($1::jsonb[])", json_patterns(field, value))

    def clear_readers(self, ids: Sequence[str]) -> None:
        statement = "UPDATE {table} SET fields = fields || {cleared}::jsonb WHERE id = ANY($1::text[])"
        self._run(statement, [stored_id(doc_id) for doc_id in ids], cleared=Literal('{"readers": []}'))

    def ids_after(self, last: str | None, limit: int) -> list[str]:
        """A page of ids in the primary key's order. It needs no cursor, which a pooler could not keep."""
        after = SQL("") if last is None else SQL("WHERE id > {}").format(stored_id(last))
        statement = SQL("SELECT id FROM {} {} ORDER BY id LIMIT {}").format(self.identifier, after, limit)
        return [original_id(doc_id) for (doc_id,) in self._connection.execute(statement)]

    def marks(self) -> dict[str, str]:
        """They are the comment on the column `search`, so they are dumped, restored and dropped with the table."""
        comment = self.columns().get("search", Column("missing")).comment or ""
        return dict(json.loads(comment.removeprefix(_MARKS_COMMENT))) if comment.startswith(_MARKS_COMMENT) else {}

    def write_mark(self, key: str, value: str) -> None:
        self._lock_definition()
        column = self.columns().get("search")
        if column is not None and (column.comment or _MARKS_COMMENT).startswith(_MARKS_COMMENT):
            comment = Literal(_MARKS_COMMENT + json.dumps(self.marks() | {key: value}))
            self._run("COMMENT ON COLUMN {table}.search IS {comment}", comment=comment)

    def _lock_definition(self) -> None:
        self._connection.execute("SELECT pg_advisory_xact_lock(hashtext('lucille: create a table'))")

    def _run(self, statement: str, *parameters: object, **parts: Composable) -> None:
        self._connection.execute(SQL(statement).format(table=self.identifier, **parts), parameters or None)
