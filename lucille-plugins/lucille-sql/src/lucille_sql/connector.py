"""The connector that publishes the rows of a query."""

import contextlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any

from lucille import RESERVED_FIELDS, ConfigError, Connector, Document, Publisher, setting
from lucille_sql.cursor import Cursor
from lucille_sql.database import Database, DatabaseError, Result
from lucille_sql.fields import FieldMaker
from lucille_sql.joins import Children
from lucille_sql.settings import UsesDatabase
from lucille_sql.statements import order_columns
from lucille_sql.subquery import Subquery
from lucille_sql.values import BadText, UnreadableValue, id_text

DEFAULT_FETCH_SIZE = 1000


class DatabaseConnector(UsesDatabase, Connector):
    """Publishes a document for each row of an SQL query.

    Rows are streamed. A field is named by its column's label in lower case, and NULL gives no field. A row without
    an id, or with a cell that cannot be read, fails alone. Under `sync`, what the query no longer returns is deleted
    from the index; with a `cursorColumn`, only changed rows are read, and `deletionSQL` says what to delete.

    Example:
        {
          class: DatabaseConnector
          connectionString: "jdbc:sqlite:shop.db"
          sql: "SELECT sku, title, updated_at FROM products"
          idField: sku
          sync {}
          cursorColumn: updated_at
        }
    """

    sql: str
    """The query."""
    id_field: str
    """The column that holds the id."""
    pre_sql: str | None = setting(None, key="preSQL", writes=True)
    """Runs before the query, on the same connection."""
    post_sql: str | None = setting(None, key="postSQL")
    """Runs on that connection after all is indexed, unless more documents failed than `runner.allowedFailures`."""
    other_sqls: list[str] = setting([], key="otherSQLs")
    """Queries whose rows are attached to the documents as children. They need no particular order."""
    other_join_fields: list[str] = []
    """For each of `otherSQLs`, the column that holds the parent's `idField`."""
    other_names: list[str] = []
    """For each of `otherSQLs`, a field that gets its rows as a list of objects. With `""` they stay children."""
    ignore_columns: list[str] = []
    """Columns of `sql` that give no field."""
    fetch_size: int = setting(DEFAULT_FETCH_SIZE, tuning=True)
    """Rows fetched at a time. 0 fetches all at once, as PostgreSQL needs for `UPDATE ... RETURNING`."""
    cursor_column: str | None = None
    """Under `sync`, a column that rises whenever a row changes. A run reads from the highest value confirmed so far."""
    cursor_overlap: timedelta | None = setting(None, ge=timedelta(0))
    """How far before a date cursor to read again, for rows that committed late. The default is five minutes."""
    cursor_overlap_count: int | None = setting(None, ge=0)
    """The same for a number or, in rows, for other text. The default is 1,000, or five minutes of a Unix time."""
    deletion_sql: str | None = setting(None, key="deletionSQL")
    """A query whose first column holds the ids of deleted rows. If it has `cursorColumn`, the cursor limits it too."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.other_join_fields) < len(self.other_sqls):
            raise ConfigError("needs a column for each of otherSQLs", at="otherJoinFields")
        if self.other_names and len(self.other_names) != len(self.other_sqls):
            raise ConfigError('needs a name, or "", for each of otherSQLs', at="otherNames")
        for name in filter(None, self.other_names):
            if name in RESERVED_FIELDS or self.other_names.count(name) > 1:
                raise ConfigError(f'cannot have "{name}", which is reserved or given twice', at="otherNames")
        if self.cursor_column and self.sync is None:
            raise ConfigError("needs sync {}, which remembers the cursor between runs", at="cursorColumn")
        if not self.cursor_column and (self.cursor_overlap or self.cursor_overlap_count):
            raise ConfigError("is needed for an overlap to have an effect", at="cursorColumn")
        self._database: Database | None = None

    def fingerprint(self) -> str:
        return self.describe_database()

    def local_sources(self) -> Sequence[Path]:
        return [file] if (file := self._address.file) else []

    def execute(self, publisher: Publisher) -> None:
        self._database = database = self.connect(self.context.log, publisher.sleep)
        if self.pre_sql:
            database.run("preSQL", self.pre_sql)
        pieces, since, cursor = [self.sql], None, None
        is_from_start = not self.cursor_column or publisher.cursor is None
        if self.cursor_column:
            cursor = Cursor(self.cursor_overlap, self.cursor_overlap_count, self._zone, database.wall_clock())
            query = Subquery(database, "sql", self.sql)
            since = cursor.lower_bound(publisher.cursor)
            if since is not None and not query.reaches(self.cursor_column, since):
                since = None  # The column has fallen back, as after a restore, so new rows may be anywhere.
            pieces = query.since(self.cursor_column, bounded=since is not None)
            pieces[-1] += query.ordered_by(cursorColumn=self.cursor_column, idField=self.id_field)
        # The main query starts first, so the others are never older than the cursor that it leads to.
        with self._rows(database, "sql", pieces, since) as result, self._children(publisher) as children:
            if self.deletion_sql:
                self._delete(publisher, self.deletion_sql, since)
            self._publish(publisher, result, children, cursor)
        if is_from_start:
            publisher.listing_complete()

    def post_execute(self, run_id: str) -> None:
        if self.post_sql:
            if self._database is None or not self._database.is_alive():
                self.close()
                self._database = self.connect(self.context.log)
            self._database.run("postSQL", self.post_sql)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _publish(self, publisher: Publisher, result: Result, children: Children | None, cursor: Cursor | None) -> None:
        key = result.position(self.id_field, "idField")
        changed = result.position(self.cursor_column, "cursorColumn") if self.cursor_column else None
        maker = self._field_maker(result)
        number = 0
        for rows in result.batches:
            for row in rows:
                number += 1
                if row[key] is None or row[key] == "":
                    publisher.reject(self.create_doc_id(f"row-{number}"), f'row {number} has no "{self.id_field}"')
                    continue
                source_id = id_text(row[key])
                doc = Document.wrap({"id": self.create_doc_id(source_id)})
                try:
                    if isinstance(row[key], BadText):
                        raise UnreadableValue(f'the column "{self.id_field}" {row[key].error()}')
                    maker.add_fields(doc.fields, row)
                    if children is not None:
                        children.attach(doc, row[key])
                except UnreadableValue as error:
                    publisher.reject(doc.id, f"the row with {self.id_field} {source_id}: {error}")
                else:
                    publisher.publish(doc)
            if cursor and changed is not None and (place := cursor.advance(row[changed] for row in rows)):
                publisher.cursor = place

    def _field_maker(self, result: Result) -> FieldMaker:
        ignored = {name.lower() for name in self.ignore_columns}
        if self.id_field.lower() == "id":
            ignored.add("id")
        maker = FieldMaker(result, result.labels, ignored)
        maker.refuse_reserved_names("give it an alias, or list it in ignoreColumns")
        for name in maker.names.intersection(self.other_names):
            raise DatabaseError(f'"{name}" is both a column of sql and one of otherNames; rename one of them')
        return maker

    def _delete(self, publisher: Publisher, sql: str, since: Any) -> None:
        with self._other_rows(publisher, "deletionSQL", sql, since) as result:
            for rows in result.batches:
                for deleted, *_ in rows:
                    if deleted is not None and deleted != "":
                        publisher.delete(self.create_doc_id(id_text(deleted)))

    @contextlib.contextmanager
    def _children(self, publisher: Publisher) -> Iterator[Children | None]:
        if not self.other_sqls:
            yield None
            return
        with contextlib.closing(Children()) as children:
            names = self.other_names or [""] * len(self.other_sqls)
            for sql, join_field, name in zip(self.other_sqls, self.other_join_fields, names, strict=False):
                with self._other_rows(publisher, "otherSQLs", sql) as result:
                    children.add(result, join_field, name, order_columns(sql, self._backend, result.labels))
            yield children
            if not self.cursor_column and (orphans := children.unclaimed()):
                self.context.count("child rows without a parent", orphans)

    @contextlib.contextmanager
    def _other_rows(self, publisher: Publisher, name: str, sql: str, since: Any = None) -> Iterator[Result]:
        """Runs a query on a connection of its own, as MySQL streams one result at a time."""
        with contextlib.closing(self.connect(self.context.log, publisher.sleep)) as database:
            pieces = [sql]
            if self.cursor_column and since is not None:
                query = Subquery(database, name, sql)
                if query.has(self.cursor_column):
                    pieces = query.since(self.cursor_column, bounded=True)
            with self._rows(database, name, pieces, since) as result:
                yield result

    def _rows(self, database: Database, name: str, pieces: list[str], since: Any) -> AbstractContextManager[Result]:
        fetch_size = self.fetch_size if self.fetch_size >= 0 else DEFAULT_FETCH_SIZE  # MySQL's way to ask for a stream.
        return database.query(name, pieces, [since] * (len(pieces) - 1), fetch_size=fetch_size)
