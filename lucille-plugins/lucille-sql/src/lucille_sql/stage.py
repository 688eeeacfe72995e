"""The stage that enriches documents from a database."""

from collections import deque
from collections.abc import Sequence
from typing import Any, Literal

from lucille import ConfigError, Document, FieldName, Stage, StageError, setting
from lucille_sql.database import Database, DatabaseError
from lucille_sql.settings import UsesDatabase
from lucille_sql.statements import split_at_placeholders

InputType = Literal["String", "Integer", "Long", "Double", "Boolean", "Date"]


class QueryDatabase(UsesDatabase, Stage):
    """Runs an SQL query with values from the document, and adds the columns of its rows to fields.

    Each `?` takes the first value of a key field, as a parameter and never as SQL. A document that lacks a key field
    fails. Several rows make a list, and NULL adds nothing. Neighbouring documents with the same keys share one
    query. A lost connection is opened again; if the database stays away, the run ends with the rest pending.

    Example:
        {
          class: QueryDatabase
          connectionString: "jdbc:sqlite:shop.db"
          sql: "SELECT name FROM brands WHERE brand_id = ?"
          keyFields: [brand_id]
          inputTypes: [Long]
          fieldMapping { name: brand }
        }
    """

    stateless = True
    gains_from_lanes = False

    sql: str
    """The query, with a `?` for each key field. In PostgreSQL, write the operator `?` as `??`."""
    key_fields: list[str]
    """The fields whose values fill the placeholders, in order."""
    input_types: list[InputType]
    """What each of them is converted to. A `Date` is the day of an instant in `timeZone`."""
    field_mapping: dict[str, FieldName]
    """Column labels, in any letter case, with the field that each is added to."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many queries each lane keeps in flight, each on a connection of its own. With SQLite it is 1."""

    limits_own_rate = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._backend == "sqlite":
            self.concurrency = 1  # There is no server to wait for.
        self._pieces = split_at_placeholders(self.sql, self._backend)
        if len(self.input_types) != len(self.key_fields):
            raise ConfigError("needs one type for each of keyFields", at="inputTypes")
        if len(self._pieces) - 1 != len(self.key_fields):
            raise ConfigError(f"needs one ? for each of keyFields, and has {len(self._pieces) - 1}", at="sql")

    def fingerprint(self) -> str:
        return self.describe_database()

    def start(self) -> None:
        first = self.connect(self.context.log)
        self._idle = deque([first])
        try:
            first.check("sql", self._pieces)
        except DatabaseError:
            self.stop()
            raise

    def stop(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def documents_per_call(self) -> int:
        return 25

    def process_batch(self, docs: Sequence[Document]) -> None:
        typed_fields = list(zip(self.key_fields, self.input_types, strict=True))
        keys = [tuple(self._parameter(doc, name, kind) for name, kind in typed_fields) for doc in docs]
        found = {key: self._look_up(key) for key in dict.fromkeys(keys)}
        for doc, key in zip(docs, keys, strict=True):
            for field, value in found[key]:
                doc.merge_field(field, value)

    def _parameter(self, doc: Document, name: str, kind: InputType) -> Any:
        if name not in doc:
            raise StageError(f'the document has no key field "{name}"; give the stage a condition on it')
        if kind == "String":
            return doc.get_string(name)
        if kind == "Date" and (instant := doc.get_datetime(name)):
            day = instant.astimezone(self._zone).date()
            return day.isoformat() if self._backend == "sqlite" else day
        if doc.get_first(name) is None:
            raise StageError(f'the key field "{name}" is null, which only the input type String allows')
        return {"Double": doc.get_float, "Boolean": doc.get_boolean}.get(kind, doc.get_int)(name)

    def _look_up(self, key: Sequence[Any]) -> list[tuple[str, Any]]:
        database = self._take_connection()
        try:
            try:
                return self._query(database, key)
            except DatabaseError:
                if database.is_alive():
                    raise
            lost, database = database, self._connect_or_end_run()
            lost.close()
            return self._query(database, key)
        finally:
            self._idle.append(database)

    def _take_connection(self) -> Database:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect_or_end_run()

    def _connect_or_end_run(self) -> Database:
        try:
            return self.connect(self.context.log)
        except DatabaseError as error:
            raise StageError(f"the database is out of reach: {error}", fatal=True) from error

    def _query(self, database: Database, key: Sequence[Any]) -> list[tuple[str, Any]]:
        self.rate_limiter.wait()
        with database.query("sql", self._pieces, key) as result:
            cells = [
                (field, result.value(row, result.position(label, "fieldMapping")))
                for rows in result.batches
                for row in rows
                for label, field in self.field_mapping.items()
            ]
        return [(field, value) for field, value in cells if value is not None]
