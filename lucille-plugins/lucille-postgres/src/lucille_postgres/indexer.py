"""The PostgreSQL indexer."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

import psycopg
from pydantic import AfterValidator, Field, SecretStr

from lucille import (
    ConfigError,
    Delete,
    DeleteByField,
    Failure,
    Hit,
    Indexer,
    IndexerError,
    NewFields,
    Operation,
    SearchQuery,
    StoredId,
    Upsert,
    setting,
)
from lucille_postgres.connection import Connection, as_indexer_error, connect, describe_server, parse_url
from lucille_postgres.rows import RowMaker
from lucille_postgres.search import search
from lucille_postgres.table import COLUMNS, Table, check_name

Name = Annotated[str, AfterValidator(check_name)]

_IDS_A_PAGE = 10_000
_SHAPING_SETTINGS = ("language", "search_fields", "title_fields", "vector_fields")


@dataclass
class _OpenTable:
    """What an indexer has learnt about a table that it writes to."""

    new_fields: NewFields
    vectors: dict[str, int]


class PostgresIndexer(Indexer):
    """Writes documents to a PostgreSQL table, for full-text search and, with pgvector, search by vector.

    It creates the table if it is missing, with the columns `id`, `fields` (jsonb), `search` (tsvector) and one for
    each field that holds vectors. A batch is one transaction. `indexer.indexOverrideField` names other tables.

    Example:
        indexer.type: Postgres
        postgres {
          url: "postgresql://lucille@localhost:5432/search"
          table: passages
        }
    """

    stateless = True
    config_key = "postgres"
    supports = frozenset({Upsert, Delete, DeleteByField})
    default_batch_size = 1000

    url: SecretStr
    """A libpq URL. Its parameters set up TLS: `?sslmode=verify-full&sslrootcert=ca.pem&sslcert=...&sslkey=...`."""
    password: SecretStr | None = None
    """The password, if it is not in `url`, `PGPASSWORD` or `.pgpass`."""
    table: Name = "documents"
    """The table's name, exactly as it is written."""
    schema_name: Name | None = setting(None, key="schema")
    """An existing schema to hold the table. By default the search path decides."""
    language: str = "english"
    """The text search configuration, which stems words. `simple` does not."""
    search_fields: list[str] = []
    """If not empty, only these fields are searched. By default all text is, but ids, citations and readers."""
    title_fields: list[str] = ["title", "name", "heading", "subject"]
    """Fields whose words get the weight A. Others get D."""
    vector_fields: dict[Name, Annotated[int, Field(ge=1, le=16_000)]] = {}
    """Vector columns to create at the start, each with its length. Embeddings get theirs without this."""
    distance: Literal["cosine", "l2", "inner_product"] = "cosine"
    """What the HNSW index of a new vector column is built for."""
    timeout: timedelta = setting(timedelta(seconds=60), gt=timedelta(0))
    """How long connecting, or one statement of a batch, may take before it is tried again."""

    def __post_init__(self) -> None:
        try:
            self._parameters = parse_url(self.url.get_secret_value())
        except ValueError as error:
            raise ConfigError(str(error), at="url") from None
        if self.password is not None:
            self._parameters["password"] = self.password.get_secret_value()
        for name in COLUMNS.keys() & self.vector_fields:
            raise ConfigError(f'cannot hold "{name}", which is a column already; rename the field', at="vectorFields")
        self._connection: Connection | None = None
        self._opened: dict[str, _OpenTable] = {}

    def check(self) -> None:
        if self.context.indexing.version_type not in (None, "internal"):
            raise ConfigError("PostgreSQL keeps no external versions: remove indexer.versionType")

    def create_client(self) -> Connection:
        return connect(self._parameters, self.timeout.total_seconds())

    def stop(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def default_index(self) -> str:
        return self.table

    def target(self) -> str:
        return f"{describe_server(self._parameters)}/{'.'.join(filter(None, [self.schema_name, self.table]))}"

    def validate_connection(self) -> None:
        with self._transaction() as connection:
            connection.execute("SELECT $1::regconfig", [self.language])

    def prepare(self) -> None:
        self._open(self.table)

    def identity(self) -> str | None:
        with self._transaction() as connection:
            return self._table(connection, self.table).identity()

    def fingerprint(self) -> str | None:
        defaults = PostgresIndexer(url=self.url)
        changed = {
            name: value for name in _SHAPING_SETTINGS if (value := getattr(self, name)) != getattr(defaults, name)
        }
        return repr(changed) if changed else None

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        with self._transaction() as connection:
            if (table := self._table(connection, index or self.table)).columns():
                table.clear_readers([each.id for each in documents])

    def read_mark(self, key: str) -> str | None:
        with self._transaction() as connection:
            return self._table(connection, self.table).marks().get(key)

    def write_mark(self, key: str, value: str) -> None:
        try:
            with self._transaction() as connection:
                self._table(connection, self.table).write_mark(key, value)
        except IndexerError as error:
            if error.status != 403:  # Only the table's owner may.
                raise

    def list_ids(self, index: str | None) -> Iterator[StoredId]:
        last = None
        while True:
            with self._transaction() as connection:
                table = self._table(connection, index or self.table)
                page = table.ids_after(last, _IDS_A_PAGE) if table.columns() else []
            yield from map(StoredId, page)
            if len(page) < _IDS_A_PAGE:
                return
            last = page[-1]

    def search(self, query: SearchQuery) -> list[Hit]:
        with self._transaction() as connection:
            return search(connection, self._table(connection, self.table), query, self.language)

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        name = operations[0].index or self.table
        opened = self._opened.get(name) or self._open(name)
        new_fields = opened.new_fields.find(operations)
        for field in new_fields:
            if field.kind == "vector" and field.name not in opened.vectors:
                opened.vectors |= self._vector_column(name, field.name, field.length)
        opened.new_fields.remember(new_fields)

        rows, deleted_ids, failures = [], [], []
        with self._transaction() as connection:
            connection.execute(f"SET LOCAL statement_timeout = {max(1, self.timeout // timedelta(milliseconds=1))}")
            table = self._table(connection, name)
            stored_only = self.context.indexing.stored_only_vectors
            vectors = {
                field: n for field, n in table.own_vectors().items() if field not in stored_only
            } | opened.vectors
            row_maker = RowMaker(self.title_fields, self.search_fields, vectors)
            for position, operation in enumerate(operations):
                if isinstance(operation, DeleteByField):
                    table.delete_by_field(operation.field, operation.value)
                elif isinstance(operation, Delete):
                    deleted_ids.append(operation.id)
                else:
                    try:
                        rows.append(row_maker.row(operation))
                    except (ValueError, RecursionError) as error:
                        failures.append(Failure(position, str(error)))
            if rows:
                table.upsert(rows, list(vectors), self.language)
            if deleted_ids:
                table.delete(deleted_ids)
        return failures

    def _open(self, name: str) -> _OpenTable:
        try:
            check_name(name)
        except ValueError as error:
            raise IndexerError(str(error), retryable=False) from None
        deletes_by_field = self.context.indexing.delete_by_field_field is not None
        with self._transaction() as connection:
            self._table(connection, name).create_if_missing(index_fields=deletes_by_field)
        opened = _OpenTable(NewFields(self.context.indexing), {})
        for field, length in self.vector_fields.items():
            opened.vectors |= self._vector_column(name, field, length)
        self._opened[name] = opened
        return opened

    def _vector_column(self, table: str, field: str, length: int) -> dict[str, int]:
        """Makes sure that the vectors can be searched. Returns the column to write, unless PostgreSQL fills it."""
        mend = "Install pgvector, and let the table's owner add the column"
        try:
            with self._transaction() as connection:
                column = self._table(connection, table).vector_column(check_name(field), length, self.distance)
        except ValueError as error:
            why, mend = str(error), "Rename the field"
        except IndexerError as error:
            if error.retryable:
                raise
            why = f"it cannot get a vector({length}) column ({error})"
        else:
            if column.vector_length == length or column.kind == "vector":
                return {} if column.is_generated else {field: length}
            why = f"the column is {column.kind} and must be vector({length})"
            mend = "Rename the field" if field in COLUMNS else "Drop the column and run with --full"
        raise IndexerError(
            f'the table {table} cannot search the vectors in "{field}": {why}. {mend}. '
            f"If they are only to be stored, set indexer.storedOnlyVectors: [{field}]",
            fatal=True,
        )

    def _table(self, connection: Connection, name: str) -> Table:
        return Table(connection, self.schema_name, name)

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            if self._connection is None:
                self._connection = self.create_client()
            with self._connection.transaction():
                yield self._connection
        except psycopg.Error as error:
            explained = as_indexer_error(error, describe_server(self._parameters))
            if explained.retryable:
                self.stop()  # After a failover, only a new connection finds the new primary.
            raise explained from error
