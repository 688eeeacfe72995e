"""The rows of `otherSQLs`, which become children of their parents or lists in them."""

import itertools
import math
import pickle
import sqlite3
from decimal import Decimal
from typing import Any

from lucille import Document
from lucille_sql.database import DatabaseError, Result, Row
from lucille_sql.fields import FieldMaker
from lucille_sql.values import UnreadableValue, id_text


class Children:
    """A temporary file in which child rows wait for their parents.

    A merge join would need no file, but loses children wherever the database's collation sorts keys unlike Python.
    """

    def __init__(self) -> None:
        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE children (parent TEXT, query INTEGER, rank INTEGER, fields BLOB)")
        self._store.execute("CREATE INDEX by_parent ON children (parent)")
        self._names: list[str] = []

    def close(self) -> None:
        self._store.close()

    def add(self, result: Result, join_field: str, name: str, order: list[int] | None) -> None:
        """Stores a query's rows. With a `name` they will be a list in that field, and else children.

        `order` has the columns that the query sorts by, or is None if it sorts by something else.
        """
        key = result.position(join_field, "otherJoinFields")
        maker = FieldMaker(result, [label.strip() for label in result.labels])
        if not name:
            maker.refuse_reserved_names("give it an alias in otherSQLs, or name the query in otherNames")
        query = len(self._names)
        self._names.append(name)
        rows = itertools.chain.from_iterable(result.batches)
        # Rows of one rank are those that the database may give in any order.
        ties = itertools.groupby(rows, lambda row: object() if order is None else [row[n] for n in order])
        self._store.executemany(
            "INSERT INTO children VALUES (?, ?, ?, ?)",
            (
                (_parent_of(row, key, join_field), query, rank, _stored_form(maker, row))
                for rank, (_, tied) in enumerate(ties)
                for row in tied
            ),
        )

    def attach(self, doc: Document, key: Any) -> None:
        """Moves the rows with this key to `doc`. Raises UnreadableValue if one of them has an unreadable cell."""
        parent = (_join_key(key),)
        stored = self._store.execute("SELECT query, rank, fields FROM children WHERE parent = ?", parent).fetchall()
        self._store.execute("DELETE FROM children WHERE parent = ?", parent)
        by_query: list[list[tuple[int, dict[str, Any]]]] = [[] for _ in self._names]
        for query, rank, pickled in stored:
            if isinstance(fields := pickle.loads(pickled), UnreadableValue):
                raise UnreadableValue(f"in one of its rows of otherSQLs[{query}], {fields}")
            by_query[query].append((rank, fields))
        for query, ranked in enumerate(by_query):
            # Ties are sorted by their values, so that rows which only arrive in another order are no change.
            ranked.sort(key=lambda row: (row[0], _sort_key(row[1])))
            for number, (_, fields) in enumerate(ranked):
                if name := self._names[query]:
                    doc.fields.setdefault(name, []).append(fields)
                else:
                    doc.add_child(Document.wrap({"id": f"{doc.id}#{query}.{number}", **fields}))

    def unclaimed(self) -> int:
        """The number of rows that no parent has taken."""
        return int(self._store.execute("SELECT count(*) FROM children").fetchone()[0])


def _parent_of(row: Row, key: int, join_field: str) -> str:
    if row[key] is None:
        raise DatabaseError(f'a row of otherSQLs has NULL in "{join_field}"; leave such rows out with WHERE')
    return _join_key(row[key])


def _stored_form(maker: FieldMaker, row: Row) -> bytes:
    try:
        return pickle.dumps(maker.add_fields({}, row))
    except UnreadableValue as error:
        return pickle.dumps(error)


def _join_key(value: Any) -> str:
    """A key as text, which is the same for equal numbers whatever their SQL types."""
    if isinstance(value, float | Decimal):
        text = format(Decimal(str(value)), "f")
        return text.rstrip("0").removesuffix(".") if "." in text else text
    return id_text(value)


def _sort_key(fields: dict[str, Any]) -> list[tuple[str, float, str]]:
    """A key that orders any rows column by column, with numbers by their size."""
    return [(name, value if _is_number(value) else 0, repr(value)) for name, value in fields.items()]


def _is_number(value: Any) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and not math.isnan(value))
